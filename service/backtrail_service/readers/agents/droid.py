"""Factory's Droid: a JSONL file for each session, and beside it the settings that hold its model and tokens."""

from dataclasses import dataclass

from backtrail_service.facts import State
from backtrail_service.readers.base import Agent, LineReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.harness_text import HarnessText, as_injected
from backtrail_service.readers.shapes.outcomes import (
    EXIT_CODE,
    FAILED,
    INTERRUPTED,
    OUTPUT,
    SUCCEEDED,
    CommandTracker,
    closing,
    failed_calls,
    judge,
    opening,
)
from backtrail_service.readers.shapes.turn_ends import is_final_answer, turn_end
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_name, as_row, as_text, first
from backtrail_service.records import Message, Part, Piece, SessionFacts
from backtrail_service.sources.model import Layout, Root

_INTERRUPTIONS = ("Request cancelled by user", "Request interrupted by user")
_HARNESS = HarnessText(tags=("system-reminder", "system-notification"), notices=_INTERRUPTIONS)
_GOOD_ENDS = ("completed", "spec_handoff")
_STOPS = ("cancelled", "permission_rejected", "process_exit")
_UNTITLED = "New Session"
_ERRORS = (opening("(?:Error: )?Tool execution cancelled by user", INTERRUPTED), opening("Error: ", FAILED))
_COMMAND_ENDS = (
    opening(rf"(?:Error: )?Command failed \(exit code: {EXIT_CODE}\)\n?{OUTPUT}"),
    closing(rf"\[Process exited with code {EXIT_CODE}\]"),
)
_COUNTERS = Counters("inputTokens", "outputTokens", "cacheReadTokens", "cacheCreationTokens")


@dataclass
class DroidReader(LineReader, CommandTracker):
    agent = "droid"
    version = 2

    last_time: str = ""
    """That of the latest message, since a turn's outcome has none."""
    notice: str = ""
    """What Droid told the user in the latest message, such as why a request failed."""

    @classmethod
    def claims(cls, row: Row) -> bool:
        return row.get("type") == "session_start" and "id" in row and ("title" in row or "owner" in row)

    def read(self, row: Row, line: int, out: Transcript) -> None:
        kind = row.get("type")
        if kind == "session_start":
            _describe(row, out.session)
        elif kind == "message":
            self._read_message(row, line, out)
        elif kind == "agent_turn_outcome":
            self._read_outcome(row, line, out)
        elif kind == "compaction_state" and (summary := as_text(first(row, "summaryText", "summary"))):
            key = as_name(row.get("id")) or str(line)
            pieces = [Piece(Part.SUMMARY, summary)]
            out.add(Message(key, "system", moment(row.get("timestamp")), pieces, line, counted=False))

    def catch_up(self, log: Log, out: Transcript) -> None:
        settings = as_row(log.json_beside(f"{log.stem}.settings.json"))
        session = out.session
        session.model = as_text(settings.get("model")) or session.model
        out.spend(_COUNTERS.usage(settings.get("tokenUsage"), "session", guessed(session.started), session.model))

    def _read_message(self, row: Row, line: int, out: Transcript) -> None:
        body = row["message"]
        role = as_text(body.get("role"))
        pieces = content_pieces(body.get("content"))
        is_interruption = role == "user" and any(piece.text.strip() in _INTERRUPTIONS for piece in pieces)
        visibility = body.get("visibility")
        self.last_time = as_text(row.get("timestamp"))
        self.notice = pieces[0].text.partition("\n")[0] if pieces and visibility == "user_only" else ""
        if role == "system" or visibility == "llm_only" or (role == "user" and visibility == "user_only"):
            pieces = as_injected(pieces)
        elif role == "user":
            pieces = _HARNESS.set_apart(pieces)
        if not pieces:
            return
        self.note_calls(pieces)
        results = [piece for piece in pieces if piece.part is Part.TOOL_RESULT]
        self._judge(results, failed_calls(body.get("content")))
        row_id = as_name(row.get("id"))
        # After a retry, one id can stand for the results of different calls.
        key = " ".join([row_id or str(line), *(result.call_id for result in results)])
        message = Message(key, role, moment(row.get("timestamp")), pieces, line, copyable=bool(row_id))
        message.model = as_text(body.get("modelId"))
        message.ends_turn = is_interruption or is_final_answer(role, pieces)
        if is_interruption:
            message.state = State.INTERRUPTED
        out.add(message)

    def _read_outcome(self, row: Row, line: int, out: Transcript) -> None:
        """Note a turn that was cut short. One that went well has ended with its answer."""
        reason = as_text(row.get("reason"))
        if not reason or reason in _GOOD_ENDS:
            return
        end = turn_end(f"end {as_name(row.get('turnId')) or line}", moment(self.last_time))
        end.line = line
        end.state = State.INTERRUPTED if reason in _STOPS else State.ERROR
        if end.state is State.ERROR:
            end.state_detail = self.notice or reason
        out.add(end)

    def _judge(self, results: list[Piece], flagged: set[str]) -> None:
        for result in results:
            failure = FAILED if result.call_id in flagged else None
            if self.answers_command(result):
                judge(result, _COMMAND_ENDS + _ERRORS, failure)
            else:
                judge(result, _ERRORS, failure or SUCCEEDED)


def _describe(header: Row, session: SessionFacts) -> None:
    session.native_id = as_name(header.get("id")) or session.name
    title = as_text(first(header, "sessionTitle", "title"))
    session.title = "" if title == _UNTITLED else title
    session.cwd = as_text(header.get("cwd"))
    session.parent = as_text(first(header, "callingSessionId", "parent"))
    session.resume = ["droid", "--resume", session.native_id]
    if header.get("callingSessionId") or header.get("decompSessionType") == "worker":
        session.relation = "subagent"
    elif session.parent:
        session.relation = "fork"


_LAYOUT = Layout(("*.jsonl", "*/*.jsonl"))

AGENT = Agent(
    roots=(Root("droid-sessions", ("~/.factory/sessions",), "jsonl", _LAYOUT, agent="droid"),),
    readers=(DroidReader,),
)
