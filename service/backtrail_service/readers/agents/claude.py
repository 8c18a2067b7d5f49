"""Claude Code: a JSONL file for each session and sub-agent, one row for each content block."""

import os
from dataclasses import dataclass

from backtrail_service.facts import State
from backtrail_service.readers.base import Agent, DocumentReader
from backtrail_service.readers.families.claude_dumps import is_request_dump
from backtrail_service.readers.families.claude_forks import original_uuid
from backtrail_service.readers.families.claude_outcomes import CallTracker
from backtrail_service.readers.families.claude_outputs import PREVIEW_TAG, with_whole_output
from backtrail_service.readers.families.claude_prompts import INTERRUPTION, is_from_person, prompt_pieces
from backtrail_service.readers.families.claude_queue import PromptQueueReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes import rebuilt
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.counters import service_tier
from backtrail_service.readers.shapes.held_state import StateHolder
from backtrail_service.readers.times import moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_amount, as_count, as_row, as_rows, as_text, dig, unwrap
from backtrail_service.records import Message, Part, Piece, Time, Usage
from backtrail_service.sources.model import Layout, Root

_OWN_ROW_TYPES = ("queue-operation", "file-history-snapshot", "api-request-route", "custom-title", "last-prompt")
_TURN_ENDINGS = ("end_turn", "stop_sequence", "refusal")
_HARNESS_MODEL = "<synthetic>"  # of a reply that the harness wrote
# The steps of a request whose tokens its own counts leave out.
_SEPARATE_ITERATIONS = ("advisor_message", "compaction")


@dataclass
class ClaudeReader(PromptQueueReader, CallTracker, StateHolder):
    agent = "claude"
    version = 3
    marks_turn_ends = True

    is_subagent: bool = False
    has_custom_title: bool = False
    is_linked: bool = False
    """The first message's id was given to `Transcript.link`, by which forks are found."""
    folder: str = ""
    has_replied: bool = False
    """The model has written since the queue last changed."""
    last_counts: Row | None = None

    @classmethod
    def claims(cls, row: Row) -> bool:
        kind = row.get("type")
        is_turn = kind in ("user", "assistant") and "uuid" in row and "content" in as_row(row.get("message"))
        return is_turn or kind in _OWN_ROW_TYPES or (kind == "summary" and "leafUuid" in row)

    def begin(self, log: Log, out: Transcript) -> None:
        self.folder = log.folder
        self.is_subagent = log.stem.startswith("agent-")
        out.session.native_id = log.stem.removeprefix("agent-")
        if self.is_subagent:
            out.session.relation = "subagent"
        else:
            out.session.resume = ["claude", "--resume", log.stem]

    def read(self, row: Row, line: int, out: Transcript) -> None:
        kind = row.get("type")
        session = out.session
        if not session.started.instant:
            session.started = moment(row.get("timestamp"))
        if rebuilt.MARK in row:
            self._note_origin(row, out)
            rebuilt.keep_title(row, out)
        elif kind == "assistant":
            self._note_origin(row, out)
            self._read_reply(row, line, out)
        elif kind == "user":
            self._note_origin(row, out)
            self._read_prompt(row, line, out)
        elif kind == "attachment":
            self._read_attachment(row, line, out)
        elif kind == "queue-operation":
            self.has_replied = False
            self.read_notifications(row.get("content"), out)
            self.read_queue_operation(row, line, out)
        elif kind == "system" and row.get("subtype") == "turn_duration":
            self._add(self._message(row, line, "assistant", [], counted=False, ends_turn=True), out)
        elif kind == "custom-title":
            session.title = as_text(row.get("customTitle"))
            self.has_custom_title = True
        elif kind == "ai-title" and not self.has_custom_title:
            session.title = as_text(row.get("aiTitle"))
        elif kind is None and isinstance(row.get("message"), dict):
            out.invalid += 1

    def passes_over(self, line: bytes) -> bool:
        return is_request_dump(line)

    def catch_up(self, log: Log, out: Transcript) -> None:
        if self.is_subagent:
            out.session.title = as_text(dig(log.json_beside(f"{log.stem}.meta.json"), "description"))
        else:
            _spend_harness_requests(log, out)

    def _note_origin(self, row: Row, out: Transcript) -> None:
        """Take the session's folder, branch and parent from a prompt or a reply."""
        session = out.session
        session.cwd = session.cwd or as_text(row.get("cwd"))
        if (branch := row.get("gitBranch")) != session.branch:
            session.branch = as_text(branch) or session.branch
        # A copy that does not name its original starts where that did, or at one of its compactions.
        may_start_copy = not self.is_linked or row.get("isCompactSummary")
        if may_start_copy and (uuid := self._uuid(row)):
            self.is_linked = True
            out.link(uuid)
            out.link(as_text(row.get("uuid")) or uuid)  # for a fork of this one that cannot be traced further
        if self.is_subagent:
            session.parent = session.parent or as_text(row.get("sessionId"))
        elif "forkedFrom" in row or "requestSessionId" in row:
            origin = as_text(dig(row, "forkedFrom", "sessionId") or row.get("requestSessionId"))
            if origin and origin != row.get("sessionId"):
                session.parent = origin
                session.relation = "fork"

    def _read_prompt(self, row: Row, line: int, out: Transcript) -> None:
        content = row["message"].get("content")
        if row.get("isCompactSummary"):
            pieces = content_pieces(content, Part.SUMMARY)
        elif row.get("isMeta"):
            pieces = content_pieces(content, Part.INJECTED)
        else:
            pieces = prompt_pieces(content, is_typed="origin" not in row or is_from_person(row))
        if self.absorbed and not self.has_replied:  # it left the queue to become a turn of its own
            self.withdraw_absorbed(content, out)
        message = self._message(row, line, "user", [piece for piece in pieces if piece.text or piece.call_id])
        self.judge_results(row, pieces, out)
        for piece in pieces:
            if piece.part is Part.MESSAGE:
                self.release()
                if as_text(content).startswith("<bash-input>"):  # the user's own command, which may get no reply
                    message.state = State.UNKNOWN
            elif piece.part is Part.INJECTED:
                self.read_notifications(piece.text, out)
                if piece.text.startswith(INTERRUPTION):
                    message.ends_turn = True
                    self.hold(State.INTERRUPTED)
            elif piece.part is Part.TOOL_RESULT and piece.text.startswith(PREVIEW_TAG):
                owner = out.session.parent if self.is_subagent else out.session.native_id
                piece.text = with_whole_output(piece.text, self.folder, owner)
        self._add(message, out)

    def _read_reply(self, row: Row, line: int, out: Transcript) -> None:
        self.has_replied = True
        reply = row["message"]
        pieces = content_pieces(reply.get("content"))
        # Every row of a reply repeats its stop reason, and the text comes last.
        is_last = reply.get("stop_reason") in _TURN_ENDINGS and any(piece.part is Part.MESSAGE for piece in pieces)
        message = self._message(row, line, "assistant", pieces, ends_turn=is_last)
        message.model = as_text(reply.get("model")).replace(_HARNESS_MODEL, "")
        self.note_calls(pieces)
        self._note_state(row, message)
        self._add(message, out)
        if counts := as_row(reply.get("usage")):
            self._spend(row, message, counts, out)

    def _spend(self, row: Row, reply: Message, counts: Row, out: Transcript) -> None:
        key = as_text(row["message"].get("id") or row.get("requestId")) or reply.key
        cost = row.get("costUSD")
        earlier = out.usages.get(key)
        # Every row of a reply repeats its counts, and reading them again would only move the request's time.
        is_repeat = counts == self.last_counts and not cost and not counts.get("iterations")
        if is_repeat and earlier and earlier.tokens_out == counts.get("output_tokens"):
            earlier.time = reply.time
            return
        self.last_counts = counts
        for usage in _usages(key, reply.time, reply.model, counts, cost):
            usage.copyable = reply.copyable
            out.spend(usage)

    def _note_state(self, row: Row, reply: Message) -> None:
        """Note what a reply shows of the session's state: an error, a question, or that the model works again."""
        if row.get("isApiErrorMessage"):
            reply.ends_turn = True
            words = "\n".join(piece.text for piece in reply.pieces)
            self.hold(State.ERROR, words or as_text(row.get("error")))
            return
        if self.held_state and self.held_state != State.ASKING and row["message"].get("model") != _HARNESS_MODEL:
            self.release()
        for piece in reply.pieces:
            if piece.question:
                self.hold(State.ASKING, piece.question, piece.call_id)
            elif piece.tool == "ExitPlanMode":
                self.hold(State.ASKING, "Approve the plan?", piece.call_id)

    def _add(self, message: Message, out: Transcript) -> None:
        self.apply_held_state(message)
        out.add(message)

    def _read_attachment(self, row: Row, line: int, out: Transcript) -> None:
        attachment = as_row(row.get("attachment"))
        if attachment.get("type") == "queued_command":  # it came while the model was answering
            content = attachment.get("prompt")
            self.note_attached_prompt(content, out)
            self.read_notifications(content, out)
            pieces = prompt_pieces(content, is_typed=is_from_person(row) and is_from_person(attachment))
            out.add(self._message(row, line, "user", pieces))
        elif text := "\n".join(as_text(block.get("content")) for block in as_rows(row.get("rendered"))):
            out.add(self._message(row, line, "system", [Piece(Part.INJECTED, text)], counted=False))

    def _uuid(self, row: Row) -> str:
        """Return the id that a row shares with its copies in forks; empty if it has none."""
        if "forkedFrom" in row and (original := original_uuid(row, self.folder)):
            return original
        return as_text(row.get("uuid"))

    def _message(
        self, row: Row, line: int, role: str, pieces: list[Piece], *, counted: bool = True, ends_turn: bool = False
    ) -> Message:
        uuid = self._uuid(row)
        time = moment(row.get("timestamp"))
        return Message(
            uuid or str(line), role, time, pieces, line, copyable=bool(uuid), counted=counted, ends_turn=ends_turn
        )


class WorkflowJournalReader(DocumentReader):
    """Passes over a workflow's journal, which repeats what the logs of its agents say."""

    agent = "claude"
    files = ("journal.jsonl",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        return os.path.dirname(log.folder).endswith(os.path.join("subagents", "workflows"))

    def read(self, log: Log) -> None:
        log.may_be_empty = True


def _spend_harness_requests(log: Log, out: Transcript) -> None:
    """Count compactions and the harness's other requests, which are logged apart from the conversation."""
    model = ""
    for text in log.beside(log.stem, "subagents", "model-calls", "calls.jsonl.record").splitlines():
        row = as_row(unwrap(text))
        model = as_text(dig(row, "attachment", "sent", "model")) or model
        if answer := as_row(dig(row, "attachment", "came")):
            key = as_text(answer.get("requestId") or row.get("uuid"))
            for usage in _usages(key, moment(row.get("timestamp")), model, as_row(answer.get("usage"))):
                out.spend(usage)


def _usages(key: str, time: Time, model: str, counts: Row, cost: object = None) -> list[Usage]:
    """Return a request's own usage, and that of each step which is billed apart, such as an advisor's."""
    usages = [_usage(key, time, model, counts)]
    if cost:
        usages[0].cost = as_amount(cost)
    if iterations := counts.get("iterations"):
        for number, step in enumerate(as_rows(iterations)):
            if step.get("type") in _SEPARATE_ITERATIONS:
                usages.append(_usage(f"{key} {number}", time, as_text(step.get("model")) or model, step))
    return usages


def _usage(key: str, time: Time, model: str, counts: Row) -> Usage:
    return Usage(
        key,
        time,
        model,
        tokens_in=as_count(counts.get("input_tokens")),
        tokens_out=as_count(counts.get("output_tokens")),
        cache_read=as_count(counts.get("cache_read_input_tokens")),
        cache_write=as_count(counts.get("cache_creation_input_tokens")),
        cache_write_1h=as_count(dig(counts, "cache_creation", "ephemeral_1h_input_tokens")),
        service_tier=service_tier(counts.get("speed")) or service_tier(counts.get("service_tier")),
    )


HOMES = ("$CLAUDE_CONFIG_DIR", "~/.claude", "~/.config/claude")

AGENT = Agent(
    roots=(
        Root(
            "claude-projects",
            tuple(f"{home}/projects/*" for home in HOMES),
            "jsonl",
            Layout(
                ("**/*.{jsonl,ndjson,jsonlines}",),
                indexes=("sessions.json",),
                skip=("tool-results", "memory"),
                time_key="timestamp",
            ),
            agent="claude",
        ),
    ),
    readers=(ClaudeReader, WorkflowJournalReader),
)
