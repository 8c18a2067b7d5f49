"""Kimi CLI: a folder for each session, with a log of events and a copy of what the model sees."""

import hashlib
import os
import re
from dataclasses import dataclass
from functools import partial

from backtrail_service.facts import State
from backtrail_service.readers.base import Agent, DocumentReader
from backtrail_service.readers.families.kimi_results import outcome_of
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import Wrappers, content_pieces
from backtrail_service.readers.shapes.completions import completion_pieces
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.digests import Occurrences, content_digest
from backtrail_service.readers.shapes.harness_text import HarnessText
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.streamed_replies import StreamedReplyReader
from backtrail_service.readers.shapes.tools import tool_result
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_name, as_row, as_rows, as_text, dig, first, unwrap
from backtrail_service.records import Message, Part, Piece, SessionFacts
from backtrail_service.sources.model import Layout, Root

_WRAPPERS = Wrappers("system", "system-reminder")
_HARNESS = HarnessText(tags=("notification", "active-background-tasks", "git-context"))
_OWN_EVENTS = ("TurnBegin", "StepBegin", "ContentPart", "ToolCall", "ToolResult", "StatusUpdate")
_BOOKKEEPING = ("_system_prompt", "_checkpoint", "_usage")
_COUNTERS = Counters("input_other", "output", "input_cache_read", "input_cache_creation")
_COMPACTED = "Previous context has been compacted"
_ROTATED = re.compile(r"context_(\d+)\.jsonl")
_PROJECT_FOLDER = re.compile(r"[/\\_][0-9a-f]{32}[/\\]")


@dataclass
class WireReader(StreamedReplyReader):
    agent = "kimi"
    version = 2

    step_line: str = "0"
    """The line on which the step began, for keys. It is text, since JSON would turn a shared line's 7.2 into 7."""

    @classmethod
    def claims(cls, row: Row) -> bool:
        return dig(row, "message", "type") in _OWN_EVENTS and "payload" in row["message"]

    def begin(self, log: Log, out: Transcript) -> None:
        _identify(log, out.session)

    def read(self, row: Row, line: int, out: Transcript) -> None:
        kind = dig(row, "message", "type")
        payload = as_row(dig(row, "message", "payload"))
        time = row.get("timestamp")
        if kind in ("TurnBegin", "SteerInput"):
            self.step_line = str(line)
            pieces = content_pieces(payload.get("user_input"), wrappers=_WRAPPERS)
            self.add_whole("user", _HARNESS.set_apart(pieces), time, line, out)
        elif kind == "StepBegin":
            self.step_line = str(line)
            self.end_step(out)
        elif kind == "ContentPart" and payload.get("type") in ("text", "think"):
            self.add_fragment(payload["type"], payload.get(payload["type"]), time, line, out)
        elif kind == "ToolCall":
            function = as_row(payload.get("function"))
            self.add_call(function.get("name"), function.get("arguments"), payload.get("id"), time, line)
        elif kind == "ToolCallPart" and self.blocks:
            call = self.blocks[-1]
            call["arguments"] = as_text(call.get("arguments")) + as_text(payload.get("arguments_part"))
        elif kind == "ToolResult":
            returned = as_row(payload.get("return_value"))
            result = tool_result(first(returned, "output", "message"), payload.get("tool_call_id"))
            self.add_result(result, time, line, out, judge=partial(self._judge_result, returned))
        elif kind == "StatusUpdate":
            request = payload.get("message_id") or (time, line)
            key = f"{self.step_line} {request}"
            out.spend(_COUNTERS.usage(payload.get("token_usage"), key, moment(time), "", copyable=True))
        elif kind in ("TurnEnd", "StepInterrupted"):
            # A turn that was cancelled ends as one that failed does, and neither ends with an answer.
            has_answered = bool(self.blocks) and all(block["type"] != "tool_call" for block in self.blocks)
            if kind == "StepInterrupted" or not has_answered:
                self.hold(State.UNKNOWN)
            self.end_turn(time, line, out)
        elif row.get("type") == "metadata":
            self.protocol = as_name(row.get("protocol_version")) or self.protocol

    def catch_up(self, log: Log, out: Transcript) -> None:
        super().catch_up(log, out)
        _describe(log, out.session)

    def _judge_result(self, returned: Row, result: Piece) -> None:
        if isinstance(returned.get("is_error"), bool):
            report = as_text(returned.get("message"))
            result.outcome = outcome_of(report, is_error=returned["is_error"], is_command=self.answers_command(result))


class ContextReader(DocumentReader):
    """Reads sessions from before there was a log of events. They have neither times nor tokens."""

    agent = "kimi"
    version = 2
    files = ("*.jsonl",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        opening = as_row(unwrap(log.head().partition(b"\n")[0]))
        is_in_place = log.stem.startswith("context") and bool(_PROJECT_FOLDER.search(log.path))
        return is_in_place or opening.get("role") in _BOOKKEEPING

    def read(self, log: Log) -> None:
        out = log.transcript()
        _identify(log, out.session)
        _describe(log, out.session)
        for name in _rotated_files(log):
            rows = [unwrap(text) for text in log.beside(name).splitlines() if text.strip()]
            out.invalid += sum(not isinstance(row, dict) for row in rows)
            self._add([(0, row) for row in as_rows(rows)], log, out)
        self._add(list(log.rows(out)), log, out)

    def _add(self, rows: list[tuple[int, Row]], log: Log, out: Transcript) -> None:
        """Add one file's messages. Each rotation repeats some of the one before, so they are numbered apart."""
        occurrences = Occurrences()
        for line, row in rows:
            with skip_if_odd(out):
                role = as_text(row.get("role"))
                if not role or role.startswith("_"):  # bookkeeping
                    continue
                pieces = completion_pieces(row, _WRAPPERS)
                if not pieces:
                    continue
                if role != "tool" and any(_COMPACTED in piece.text[:80] for piece in pieces):
                    pieces = content_pieces(row.get("content"), Part.SUMMARY)
                key = occurrences.key(content_digest(role, pieces))
                if role == "user":
                    pieces = _HARNESS.set_apart(pieces)
                out.add(Message(key, role, log.modified, pieces, line, ends_turn=is_final_answer(role, pieces)))


def _rotated_files(log: Log) -> list[str]:
    """Return the names of the earlier contexts beside this one, oldest first."""
    if log.stem != "context":
        return []
    numbers = {}
    for name in log.names_beside():
        if found := _ROTATED.fullmatch(name):
            numbers[name] = int(found[1])
    return sorted(numbers, key=lambda name: numbers[name])


def _is_flat(log: Log) -> bool:
    """Whether the session is one file with no folder of its own, as in the first releases."""
    return not log.stem.startswith(("wire", "context"))


def _identify(log: Log, session: SessionFacts) -> None:
    *_, grandparent, parent, folder = ["", "", *log.folder.split(os.sep)]
    session.name = log.stem if _is_flat(log) else folder
    if parent == "subagents":
        session.parent = grandparent
        session.relation = "subagent"
    elif log.stem.startswith("context_sub"):
        session.name = f"{log.stem}-{folder}"
        session.parent = folder
        session.relation = "subagent"
    else:
        session.resume = ["kimi", "--session", session.name]
    session.native_id = session.name


def _describe(log: Log, session: SessionFacts) -> None:
    is_nested = os.path.basename(os.path.dirname(log.folder)) == "subagents"
    if is_nested:
        session.title = as_text(dig(log.json_beside("meta.json"), "description"))
    elif not session.relation:
        session.title = as_text(first(as_row(log.json_beside("state.json")), "custom_title", "title"))
    if is_nested:
        levels = 3
    elif _is_flat(log):
        levels = 0
    else:
        levels = 1
    # The project's folder is named by a hash of its path, and only the list of projects has the path.
    up = [os.pardir] * levels
    project = os.path.normpath(os.path.join(log.folder, *up))
    if not _PROJECT_FOLDER.search(project + os.sep):
        return
    settings = log.json_beside(*up, os.pardir, os.pardir, "kimi.json")
    for work_dir in as_rows(dig(settings, "work_dirs")):
        path = as_text(work_dir.get("path"))
        path_hash = hashlib.md5(path.encode(errors="replace"), usedforsecurity=False).hexdigest()
        if project.endswith(path_hash):
            session.cwd = path


def _prefer_wire(path: str) -> tuple[str, int]:
    """Rank a session's log of events above its context, which says the same with less."""
    folder, name = os.path.split(path)
    if name in ("wire.jsonl", "context.jsonl"):
        return folder, int(name == "wire.jsonl")
    return path, 0


_LAYOUT = Layout(
    ("*/*/{wire,context,context_sub*}.jsonl", "*/*/subagents/*/{wire,context}.jsonl", "*/*.jsonl"), rank=_prefer_wire
)

AGENT = Agent(
    roots=(Root("kimi-sessions", ("$KIMI_SHARE_DIR/sessions", "~/.kimi/sessions"), "jsonl", _LAYOUT, agent="kimi"),),
    readers=(WireReader, ContextReader),
)
