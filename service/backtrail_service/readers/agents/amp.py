"""Amp: a JSON document for each thread."""

from backtrail_service.facts import State
from backtrail_service.readers.base import Agent, DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import Wrappers, content_pieces, join_text
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.editors import uri_path
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.outcomes import (
    DECLINED,
    FAILED,
    INTERRUPTED,
    SUCCEEDED,
    CommandTracker,
    exit_outcome,
)
from backtrail_service.readers.shapes.tools import tool_result
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.values import Row, as_name, as_row, as_rows, as_text, dig, first
from backtrail_service.records import Message, Part, Piece, SessionFacts
from backtrail_service.sources.model import Layout, Root

_WRAPPERS = Wrappers("system-reminder", "attached_files")
_RUN_OUTCOMES = {"error": FAILED, "cancelled": INTERRUPTED, "rejected-by-user": DECLINED}
_REPLY_STATES = {"streaming": State.WORKING, "cancelled": State.INTERRUPTED, "error": State.ERROR}
_NO_EXIT = -1
_OUTPUT_LABEL = "output: "
_COUNTERS = Counters("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class AmpReader(DocumentReader):
    agent = "amp"
    version = 2
    files = ("T-*.json",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        return isinstance(dig(log.json, "messages"), list) and "id" in log.json

    def read(self, log: Log) -> None:
        out = log.transcript()
        _describe(log.json, out.session)
        time = out.session.started if out.session.started.instant else log.modified
        commands = CommandTracker()
        for position, row in enumerate(log.json["messages"], 1):
            if not isinstance(row, dict):
                out.invalid += 1
                continue
            with skip_if_odd(out):
                role = as_text(row.get("role"))
                counts = as_row(row.get("usage"))
                model = as_text(counts.get("model"))
                written = counts.get("timestamp") or dig(row, "meta", "sentAt")
                time = moment(written) if written else guessed(time)
                if pieces := _message_pieces(row.get("content"), role):
                    is_done = is_final_answer(role, pieces)
                    speaker = "system" if role == "info" else role
                    message = Message(str(position), speaker, time, pieces, position, model, ends_turn=is_done)
                    commands.note_calls(pieces)
                    _judge_runs(row, message, commands)
                    _set_reply_state(as_row(row.get("state")), message)
                    out.add(message)
                out.spend(_COUNTERS.usage(counts, str(position), time, model))


def _describe(thread: Row, session: SessionFacts) -> None:
    trees = as_rows(dig(thread, "env", "initial", "trees"))
    tree = trees[0] if trees else {}
    session.native_id = as_text(thread["id"]) or session.name
    session.title = as_text(thread.get("title"))
    session.started = moment(thread.get("created"))
    session.cwd = uri_path(tree.get("uri"))
    session.branch = as_text(dig(tree, "repository", "ref")).removeprefix("refs/heads/")
    session.resume = ["amp", "threads", "continue", session.native_id]


def _judge_runs(row: Row, message: Message, commands: CommandTracker) -> None:
    """Set the outcomes of a message's results. A command that failed is `done` too."""
    results = {piece.call_id: piece for piece in message.pieces if piece.part is Part.TOOL_RESULT}
    for block in as_rows(row.get("content")):
        result = results.get(as_name(first(block, "toolUseID", "tool_use_id")))
        if result is None:
            continue
        status = as_text(dig(block, "run", "status"))
        if status == "blocked-on-user":
            message.state = State.ASKING
            message.state_detail = as_text(dig(block, "run", "reason"))
        elif status != "done":
            result.outcome = _RUN_OUTCOMES.get(status)
        elif commands.answers_command(result):
            exit_code = dig(block, "run", "result", "exitCode")
            result.outcome = None if exit_code == _NO_EXIT else exit_outcome(exit_code)
            result.header = len(_OUTPUT_LABEL) if result.text.startswith(_OUTPUT_LABEL) else 0
        else:
            result.outcome = SUCCEEDED


def _set_reply_state(state: Row, message: Message) -> None:
    if known := _REPLY_STATES.get(as_text(state.get("type"))):
        message.state = known
        message.state_detail = as_text(dig(state, "error", "message"))
        message.ends_turn = known is not State.WORKING


def _message_pieces(content: object, role: str) -> list[Piece]:
    blocks = content if isinstance(content, list) else [content]
    return join_text([piece for block in blocks for piece in _block_pieces(block, role)])


def _block_pieces(block: object, role: str) -> list[Piece]:
    row = as_row(block)
    if row.get("type") == "tool_result" and "run" in row:
        run = as_row(row["run"])
        output = run.get("result")
        if output is None:
            output = dig(run, "error", "message") or run.get("error")
        return [tool_result(output, first(row, "toolUseID", "tool_use_id"))]
    if row.get("type") == "summary":
        return [Piece(Part.SUMMARY, as_text(dig(row, "summary", "summary") or row.get("summary")))]
    part = Part.MESSAGE if role in ("user", "assistant") else Part.INJECTED
    return content_pieces(block, part, _WRAPPERS if role == "user" else None)


_FOLDERS = ("$XDG_DATA_HOME", "~/.local/share", "$APPDATA", "$LOCALAPPDATA")

AGENT = Agent(
    roots=(
        Root(
            "amp-threads",
            tuple(f"{folder}/amp/threads" for folder in _FOLDERS),
            "json",
            Layout(("T-*.json",)),
            agent="amp",
        ),
    ),
    readers=(AmpReader,),
)
