"""A folder for each task, as Cline's extension and its forks keep them.

It holds two views of one conversation. The model's gives the text, and the screen's the times and tokens,
and the messages that were cut from the model's.
"""

import os
import re
from typing import ClassVar, NamedTuple

from backtrail_service.facts import State
from backtrail_service.readers.base import DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.odd_rows import object_rows, skip_if_odd
from backtrail_service.readers.shapes.outcomes import FAILED, failed_calls, judge
from backtrail_service.readers.shapes.task_content import SPEAKING_TOOLS, prompt_pieces, reply_pieces
from backtrail_service.readers.shapes.task_cuts import with_cut_messages
from backtrail_service.readers.shapes.task_results import phrases_for
from backtrail_service.readers.shapes.task_screen import screen_messages, screen_requests, set_last_state
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_amount, as_count, as_name, as_row, as_rows, as_text, dig, first
from backtrail_service.records import Message, Part, Piece, Time, Usage
from backtrail_service.sources.model import Layout

EXTENSIONS = {"cline": "saoudrizwan.claude-dev", "roo": "rooveterinaryinc.roo-", "kilo": "kilocode.kilo-code"}
# The CLIs run the extension without an editor, and keep its storage in the home folder.
CLI_STORAGE = {"roo": ".vscode-mock/global-storage", "kilo": ".kilocode/cli/global"}

_SCREEN = "ui_messages.json"
_VIEWS = (_SCREEN, "claude_messages.json", "api_conversation_history.json")  # the last that exists is read
_SETTLING_MS = 2000
_MODEL = re.compile(r"<model>([^<\n]+)</model>")
_CWD = re.compile(r"^# Current Work(?:ing|space) Directory \(((?:/|[A-Za-z]:).*)\) Files", re.MULTILINE)


class _Choice(NamedTuple):
    """A model or a provider, and the instant from which it was used."""

    since: int
    name: str


def _rank(path: str) -> tuple[str, int]:
    folder, name = os.path.split(path)
    return folder, _VIEWS.index(name.lower())


TASKS = Layout(tuple(f"*/{name}" for name in _VIEWS), rank=_rank)


class TaskReader(DocumentReader):
    """Reads a task's folder, starting from the fullest view that it has."""

    files = _VIEWS
    version = 3
    marks_turn_ends = True
    counts_cache_as_input: ClassVar[bool] = False

    @classmethod
    def claims(cls, log: Log) -> bool:
        folders = (*EXTENSIONS.items(), *CLI_STORAGE.items())
        return not any(folder in log.path for agent, folder in folders if agent != cls.agent)

    def history_item(self, log: Log, task: str) -> Row:
        """Return the task's entry in the extension's own list."""
        return as_row(log.json_beside("history_item.json"))

    def read(self, log: Log) -> None:
        out = log.transcript()
        rows = object_rows(log.json, out)
        is_screen = any("say" in row or "ask" in row for row in rows)
        screen = rows if is_screen else as_rows(log.json_beside(_SCREEN))
        _describe(log, out, screen or rows)
        log.may_be_empty = log.json == []
        if is_screen or not rows:
            messages = list(screen_messages(screen))
        else:
            messages = with_cut_messages(_model_messages(rows, screen, out), screen)
        if messages:
            set_last_state(screen, messages[-1])
        metadata = as_row(log.json_beside("task_metadata.json"))
        contexts = [_context(message) for message in messages]
        out.session.cwd = out.session.cwd or _named_folder(contexts)
        models = _models(metadata, messages, contexts)
        for message in messages:
            if message.role == "assistant":
                message.model = message.model or _in_use_at(message.time, models)
            out.add(message)
        self._spend(screen, metadata, models, log, out)

    def _spend(self, screen: list[Row], metadata: Row, models: list[_Choice], log: Log, out: Transcript) -> None:
        """Record each request that the screen showed, or else the task's totals."""
        only_provider = _Choice(since=0, name=as_text(dig(metadata, "modelInfo", "provider")))
        providers = _in_use(metadata, "model_provider_id") or [only_provider]
        spent = []
        for number, (time, counts) in enumerate(screen_requests(screen)):
            model = as_text(counts.get("model")) or _in_use_at(time, models)
            spent.append(self._usage(str(number), time, model, counts))
        if not any(usage.tokens_in or usage.tokens_out for usage in spent):
            totals = self.history_item(log, out.session.native_id)
            out.session.model = out.session.model or as_text(totals.get("modelId"))
            spent = [self._usage("total", out.session.started, out.session.model, totals)]
        for usage in spent:
            usage.provider = usage.provider or _in_use_at(usage.time, providers)
            out.spend(usage)

    def _usage(self, key: str, time: Time, model: str, counts: Row) -> Usage:
        sent = as_count(counts.get("tokensIn"))
        read = as_count(counts.get("cacheReads"))
        written = as_count(counts.get("cacheWrites"))
        # Until late 2025 they left the cache out for some providers, which shows in an input smaller than the cache.
        if self.counts_cache_as_input and sent >= read + written:
            sent -= read + written
        return Usage(
            key,
            time,
            model,
            tokens_in=sent,
            tokens_out=as_count(counts.get("tokensOut")),
            cache_read=read,
            cache_write=written,
            cost=as_amount(first(counts, "cost", "totalCost")),
            provider=as_text(counts.get("provider")),
        )


def _describe(log: Log, out: Transcript, rows: list[Row]) -> None:
    facts = out.session
    item = as_row(log.json_beside("history_item.json"))
    facts.native_id = os.path.basename(log.folder)
    facts.name = facts.native_id
    facts.title = as_text(item.get("task"))
    facts.cwd = as_text(item.get("workspace"))
    if parent := as_name(item.get("parentTaskId")):
        facts.parent = parent
        facts.relation = "subagent"
    first_row = rows[0] if rows else {}
    # Older ids are the time at which the task began.
    times = map(moment, (first_row.get("ts"), facts.name, item.get("ts")))
    facts.started = next((time for time in times if time.instant), log.modified)


def _model_messages(rows: list[Row], screen: list[Row], out: Transcript) -> list[Message]:
    """Return the messages of the model's view. Those without a time take their request's from the screen."""
    pending = (moment(row.get("ts")) for row in screen if row.get("say") == "api_req_started")
    messages = []
    tools: dict[str, str] = {}
    time = out.session.started
    for position, row in enumerate(rows, 1):
        role = as_text(row.get("role"))
        if role == "user":  # each is sent in a request of its own
            time = next(pending, time)
        time = moment(row["ts"]) if row.get("ts") else guessed(time)
        with skip_if_odd(out):
            message = Message(str(position), role or "assistant", time, _pieces(row), line=position, counted=bool(role))
            if role == "assistant":
                message.model = as_text(dig(row, "modelInfo", "modelId") or row.get("model"))
            message.ends_turn = any(
                piece.part is Part.TOOL_CALL and piece.tool in SPEAKING_TOOLS for piece in message.pieces
            )
            _judge_results(row, message.pieces, tools)
            if any(piece.question for piece in message.pieces):
                message.state = State.ASKING
                message.state_detail = "\n".join(piece.question for piece in message.pieces if piece.question)
            if role or message.pieces:
                messages.append(message)
    return messages


def _judge_results(row: Row, pieces: list[Piece], tools: dict[str, str]) -> None:
    """Set the outcomes of a message's results. `tools` has each earlier call's tool by its id, and gets this one's."""
    calls = [piece for piece in pieces if piece.part is Part.TOOL_CALL]
    tools.update((call.call_id, call.tool) for call in calls)
    failed = failed_calls(row.get("content"))
    for piece in pieces:
        if piece.part is not Part.TOOL_RESULT:
            continue
        tool = piece.tool or tools.get(piece.call_id, "")
        # Without ids an outcome goes to the last call, which is the wrong one if a reply held several.
        if piece.call_id or tool == tools.get(""):
            judge(piece, phrases_for(tool), otherwise=FAILED if piece.call_id in failed else None)
    if sum(not call.call_id for call in calls) > 1:
        del tools[""]


def _pieces(row: Row) -> list[Piece]:
    content = row.get("content")
    if row.get("isSummary"):
        return content_pieces(content, Part.SUMMARY)
    if row.get("isTruncationMarker"):
        return content_pieces(content, Part.INJECTED)
    if row.get("type") == "reasoning":
        return content_pieces([row, *as_rows(row.get("summary"))], Part.REASONING)
    if row.get("role") != "assistant":
        return prompt_pieces(content) if row.get("role") else []
    pieces = reply_pieces(content)
    if any(piece.part is Part.REASONING for piece in pieces):
        return pieces
    return content_pieces(row.get("reasoning_content"), Part.REASONING) + pieces


def _in_use(metadata: Row, field: str) -> list[_Choice]:
    """Return each model or provider that the metadata lists, with the instant from which it was used."""
    uses = as_rows(metadata.get("model_usage"))
    return [_Choice(since=as_count(use.get("ts")), name=as_text(use.get(field))) for use in uses]


def _context(message: Message) -> str:
    return "".join(piece.text for piece in message.pieces if piece.part is Part.INJECTED)


def _named_folder(contexts: list[str]) -> str:
    """Return the first working directory that the harness told the model of."""
    for context in contexts:
        if found := _CWD.search(context):
            return found[1]
    return ""


def _models(metadata: Row, messages: list[Message], contexts: list[str]) -> list[_Choice]:
    """Return each model with the instant from which it was used."""
    if listed := _in_use(metadata, "model_id"):
        return listed
    named = []
    for message, context in zip(messages, contexts, strict=True):
        found = _MODEL.search(context)
        model = found[1] if found else message.model
        if model:
            named.append(_Choice(since=message.time.instant, name=model))
    return named or [_Choice(since=0, name=as_text(dig(metadata, "modelInfo", "id")))]


def _in_use_at(time: Time, choices: list[_Choice]) -> str:
    """Return the model or provider that served a request at this time."""
    # A change of model is noted a moment after the request that brings it begins.
    for choice in reversed(choices):
        if choice.since <= time.instant + _SETTLING_MS:
            return choice.name
    return choices[0].name
