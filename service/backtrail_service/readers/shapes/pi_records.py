"""pi's records: a header, then a tree of entries. Abandoned branches stay in the log, and are read too."""

import re
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from backtrail_service.facts import Outcome, State
from backtrail_service.readers.base import LineReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.actions import is_shell_tool
from backtrail_service.readers.shapes.blocks import Wrappers, content_pieces
from backtrail_service.readers.shapes.outcomes import (
    EXIT_CODE,
    FAILED,
    INTERRUPTED,
    SUCCEEDED,
    closing,
    exit_outcome,
    judge,
)
from backtrail_service.readers.shapes.own_words import as_injected
from backtrail_service.readers.shapes.tools import tool_result
from backtrail_service.readers.times import moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_amount, as_count, as_name, as_row, as_text, dig, first
from backtrail_service.records import INJECTING_ROLES, Message, Part, Piece, Usage

_WRAPPERS = Wrappers("skill", "file", "system-reminder")
_SKILL_CALL = re.compile(r'<skill name="([^"\n]+)"')
_FILE_NAME = re.compile(r"(?:\d{4}-\d\d-\d\dT[\d-]+Z_)?(.*?)(?:-topic-.*)?(?:\.jsonl.*)?", re.DOTALL)
_STOP_STATES = {"error": State.ERROR, "aborted": State.INTERRUPTED}
_ERRORS = (closing(f"Command exited with code {EXIT_CODE}"), closing("(?:Command|Operation) aborted", INTERRUPTED))
_CALLING_STOPS = (None, "toolUse", "tool_use")


@dataclass
class PiRecordReader(LineReader):
    version = 2
    marks_turn_ends = True
    newest_format: ClassVar[int] = 3

    format_version: int = 0
    model: str = ""
    provider: str = ""

    @classmethod
    def claims(cls, row: Row) -> bool:
        # DeepSeek Harness opens with a header of the same type, but dates it differently.
        return row.get("type") == "session" and {"id", "cwd"} <= row.keys() and "createdAt" not in row

    @abstractmethod
    def resume_command(self, session_id: str) -> list[str]:
        """Return the words of the command that resumes the session."""

    def prompt_pieces(self, prompt: Row) -> list[Piece]:
        return content_pieces(prompt.get("content"), wrappers=_WRAPPERS)

    def reply_pieces(self, reply: Row) -> list[Piece]:
        return content_pieces(reply.get("content"))

    def read(self, row: Row, line: int, out: Transcript) -> None:
        kind = row.get("type")
        if kind == "session":
            self._header(row, out)
        elif kind == "message":
            self.read_message(row, as_row(row.get("message")), line, out)
        elif kind in ("compaction", "branch_summary"):
            pieces = [Piece(Part.SUMMARY, as_text(row.get("summary")))]
            summary = _message(row, line, "assistant", pieces, counted=False)
            out.add(summary)
            out.spend(_usage(summary, self.model, self.provider, as_row(row.get("usage"))))
        elif kind == "custom_message":
            out.add(_message(row, line, "system", content_pieces(row.get("content"), Part.INJECTED), counted=False))
        elif kind == "model_change":
            self.model = as_text(row.get("modelId"))
            out.session.model = self.model
            self.provider = as_text(row.get("provider"))
        elif kind == "session_info":
            out.session.title = as_text(row.get("name"))

    def catch_up(self, log: Log, out: Transcript) -> None:
        if self.format_version > self.newest_format:
            log.report(f"has the unknown format version {self.format_version}, so parts of it may be missing")

    def read_message(self, row: Row, said: Row, line: int, out: Transcript) -> None:
        """Add the message `said`, which the entry `row` holds."""
        role = as_text(said.get("role"))
        content = said.get("content")
        if role == "assistant":
            reply = _message(row, line, role, self.reply_pieces(said))
            self.model = as_text(said.get("model")) or self.model
            reply.model = self.model
            self.provider = as_text(said.get("provider")) or self.provider
            reply.ends_turn = said.get("stopReason") not in _CALLING_STOPS
            reply.state = _STOP_STATES.get(as_text(said.get("stopReason")))
            if reply.state is State.ERROR:
                reply.state_detail = as_text(said.get("errorMessage"))
            out.add(reply)
            counts = as_row(said.get("usage") or row.get("usage"))
            out.spend(_usage(reply, self.model, self.provider, counts))
        elif role == "user":
            out.add(_message(row, line, role, _with_skill_command(self.prompt_pieces(said))))
        elif role in ("toolResult", "tool"):
            out.add(_message(row, line, "tool", [judged_result(said)]))
        elif role == "bashExecution":  # a command that the user ran
            command = Piece(Part.MESSAGE, as_text(said.get("command")))
            outcome = INTERRUPTED if said.get("cancelled") else exit_outcome(said.get("exitCode"))
            typed = _message(row, line, "user", [command, tool_result(said.get("output"), outcome=outcome)])
            typed.state = State.UNKNOWN  # it starts no turn
            out.add(typed)
        elif role in ("custom", "hookMessage", *INJECTING_ROLES):
            speaker = role if role in INJECTING_ROLES else "system"
            out.add(_message(row, line, speaker, content_pieces(content, Part.INJECTED)))
        elif not role:
            out.invalid += 1
        elif pieces := content_pieces(content):  # extensions can add roles
            out.add(_message(row, line, role, pieces))

    def _header(self, header: Row, out: Transcript) -> None:
        session = out.session
        self.format_version = as_count(header.get("version"))
        self.model = as_text(header.get("modelId"))
        session.native_id = session.native_id or as_name(header.get("id"))
        session.cwd = as_text(header.get("cwd"))
        session.started = moment(header.get("timestamp"))
        session.resume = self.resume_command(session.native_id)
        if origin := _id_in_path(as_text(first(header, "parentSession", "branchedFrom"))):
            out.link(origin)
            if not session.relation:
                session.parent = origin
                session.relation = "fork"


def side_usage(row: Row, line: int) -> Usage:
    """Return the usage in an entry for a request outside the conversation, such as one for a title."""
    entry = _message(row, line, "assistant", [])
    return _usage(entry, as_text(row.get("model")), as_text(row.get("provider")), as_row(row.get("usage")))


def judged_result(said: Row) -> Piece:
    """Return the piece of a tool's message, with its outcome."""
    result = tool_result(said.get("content"), said.get("toolCallId"), said.get("toolName"))
    _judge_result(said, result)
    return result


def _judge_result(said: Row, result: Piece) -> None:
    """Set a result's outcome. pi flags a command that fails; OpenClaw's `exec` tells it only in `details`."""
    details = as_row(said.get("details"))
    if exited := exit_outcome(details.get("exitCode")):
        result.outcome = exited
    elif said.get("isError"):
        judge(result, _ERRORS, otherwise=FAILED)
    elif details.get("status") in ("error", "failed"):
        result.outcome = FAILED
    elif said.get("isError") is False and not is_shell_tool(result.tool):
        result.outcome = SUCCEEDED
    elif said.get("isError") is False and result.tool == "bash" and "status" not in details:
        result.outcome = Outcome.of_exit(0)


def _with_skill_command(pieces: list[Piece]) -> list[Piece]:
    """Put back the `/skill:name` that the user typed, which pi replaces with the skill's text."""
    for piece in pieces:
        skill = _SKILL_CALL.match(piece.text) if piece.part is Part.INJECTED else None
        if skill:
            arguments = [each.text for each in pieces if each.part is Part.MESSAGE]
            command = " ".join([f"/skill:{skill[1]}", *arguments])
            return [Piece(Part.MESSAGE, command), *as_injected(pieces)]
    return pieces


def _id_in_path(path: str) -> str:
    """Return the session id in a log's path. The path may be another system's, and is never opened."""
    found = _FILE_NAME.fullmatch(re.split(r"[/\\]", path)[-1])
    return found[1] if found else ""


def _message(row: Row, line: int, role: str, pieces: list[Piece], counted: bool = True) -> Message:
    time = moment(row.get("timestamp") or dig(row, "message", "timestamp"))
    # Ids are short, and unique only within a file; the first version has none.
    key = f"{as_name(row.get('id')) or line} {time.instant}"
    return Message(key, role, time, pieces, line=line, copyable=True, counted=counted)


def _usage(message: Message, model: str, provider: str, counts: Row) -> Usage:
    cost = counts.get("cost")
    cache_write = first(counts, "cacheWrite", "cache_creation_input_tokens") or dig(counts, "cache", "write")
    return Usage(
        message.key,
        message.time,
        model,
        tokens_in=as_count(first(counts, "input", "input_tokens")),
        tokens_out=as_count(first(counts, "output", "output_tokens")),
        cache_read=as_count(first(counts, "cacheRead", "cache_read_input_tokens") or dig(counts, "cache", "read")),
        cache_write=as_count(cache_write),
        cost=as_amount(dig(cost, "total") or cost),
        copyable=True,
        cache_write_1h=as_count(counts.get("cacheWrite1h")),
        provider=provider,
    )
