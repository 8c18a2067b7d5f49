"""Vibe's undated chat messages: in 2.x a folder for each session, and in 1.x a single file."""

import os
from collections.abc import Iterable

from backtrail_service.facts import State
from backtrail_service.readers.agents.vibe.metadata import METADATA, describe, metadata_beside, resume_command
from backtrail_service.readers.base import DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.actions import is_shell_tool, search_replace_edits
from backtrail_service.readers.shapes.blocks import Wrappers
from backtrail_service.readers.shapes.completions import completion_pieces
from backtrail_service.readers.shapes.digests import Occurrences, content_digest, digest
from backtrail_service.readers.shapes.forks import belongs_to
from backtrail_service.readers.shapes.harness_text import as_injected
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.outcomes import (
    DECLINED,
    EXIT_CODE,
    FAILED,
    INTERRUPTED,
    SUCCEEDED,
    closing,
    judge,
    opening,
)
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_amount, as_count, as_row, as_rows, as_text, dig
from backtrail_service.records import Message, Part, Piece, SessionFacts, Usage

_SHORT_ID = 8
_WRAPPERS = Wrappers("vibe_warning", "vibe_stop_event", "user_cancellation")
_FAILURES = (
    opening(rf"<tool_error>[^\n]*Command failed: [^\n]*\nReturn code: {EXIT_CODE}"),
    opening("<tool_error>", FAILED),
    opening("<user_cancellation>Tool execution interrupted", INTERRUPTED),
    opening("<user_cancellation>|Tool execution not permitted", DECLINED),
)
_COMMAND_RESULTS = (*_FAILURES, closing(rf"\n(?:returncode|exit_code): {EXIT_CODE}"))
# A tool that ran lists its result's fields. A refusal can be the user's own words.
_OTHER_RESULTS = (*_FAILURES, opening("[a-z_]+: ", SUCCEEDED))
_TOTALS = ("session_prompt_tokens", "session_completion_tokens", "session_cached_tokens", "session_cost")


class VibeReader(DocumentReader):
    """Reads a log whole, since its times and tokens are in the metadata, which each save replaces."""

    agent = "vibe"
    stored_name = "backtrail_service.readers.agents.vibe.VibeReader"
    version = 3
    files = ("messages.jsonl",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        has_metadata = os.path.isfile(os.path.join(log.folder, METADATA))
        return belongs_to(cls.agent, log, ".vibe") or (has_metadata and "environment" in metadata_beside(log))

    def read(self, log: Log) -> None:
        out = log.transcript()
        session = out.session
        metadata = metadata_beside(log)
        above, folder = os.path.split(log.folder)
        describe(metadata, folder, log, session)
        if os.path.basename(above) == "agents":
            session.parent = session.parent or as_text(metadata_beside(log, os.pardir, os.pardir).get("session_id"))
            session.relation = "subagent"
        elif metadata:
            session.relation = "fork" if session.parent else ""
            session.resume = resume_command(session)
        if session.relation == "fork":
            out.link(session.parent)
        messages = _add_messages(log.rows(out), metadata, out)
        out.spend(_usage(_own_totals(metadata, messages, log), session))


class FirstFormatReader(DocumentReader):
    """Reads a session of 1.x, which is one document with both the metadata and the messages."""

    agent = "vibe"
    version = 2
    files = ("*_????????_??????_*.json",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        return {"session_id", "environment"} <= as_row(dig(log.json, "metadata")).keys()

    def read(self, log: Log) -> None:
        out = log.transcript()
        metadata = log.json["metadata"]
        describe(metadata, log.stem, log, out.session)
        out.session.resume = resume_command(out.session)
        rows = as_rows(log.json.get("messages"))
        _add_messages(((0, row) for row in rows), metadata, out)
        out.spend(_usage(_totals(metadata), out.session))


def _add_messages(lines: Iterable[tuple[int, Row]], metadata: Row, out: Transcript) -> list[Message]:
    messages = []
    occurrences = Occurrences()
    is_linked = False
    for line, row in lines:
        with skip_if_odd(out):
            messages.append(_message(row, line, out.session, occurrences))
            # Resuming can copy the messages into a new session that names no parent. Only an id tells such a copy
            # from a session that merely begins alike.
            if not is_linked and (row.get("message_id") or row.get("tool_calls")):
                out.link(digest([message.key for message in messages if message.role != "system"]))
                is_linked = True
    ended = guessed(moment(metadata.get("end_time")))
    if messages and ended.instant:  # so that the session is dated by its last save
        messages[-1].time = ended
    for message in messages:
        out.add(message)
    return messages


def _message(row: Row, line: int, session: SessionFacts, occurrences: Occurrences) -> Message:
    role = row["role"]
    pieces = completion_pieces(row, _WRAPPERS)
    key = occurrences.key(as_text(row.get("message_id")) or content_digest(role, pieces))
    if row.get("injected"):
        pieces = as_injected(pieces)
    message = Message(key, role, guessed(session.started), pieces, line, copyable=True)
    message.model = session.model if role == "assistant" else ""
    message.ends_turn = is_final_answer(role, pieces)
    for piece in pieces:
        if piece.part is Part.TOOL_CALL:
            _note_replacements(piece)
        elif piece.part is Part.TOOL_RESULT:
            judge(piece, _COMMAND_RESULTS if is_shell_tool(piece.tool) else _OTHER_RESULTS)
            if piece.outcome == INTERRUPTED:
                message.state = State.INTERRUPTED
                message.ends_turn = True
    return message


def _note_replacements(call: Piece) -> None:
    if call.tool == "search_replace" and len(call.files) == 1:
        edits = search_replace_edits(call.files[0], call.text.partition("content: ")[2])
        # To Vibe the line end before a marker is no part of the text, so a block can match within a line.
        call.changes = tuple(
            edit._replace(old=edit.old.removesuffix("\n"), new=edit.new.removesuffix("\n")) for edit in edits
        )


def _own_totals(metadata: Row, messages: list[Message], log: Log) -> dict[str, float]:
    """Return the session's totals, less those of the session that it goes on from after a compaction."""
    totals = _totals(metadata)
    parent = as_text(metadata.get("parent_session_id"))
    # Each prompt and reply is a step, so more steps than that were carried over. A fork starts from zero.
    own_steps = sum(message.role != "tool" for message in messages)
    if not parent or as_count(dig(metadata, "stats", "steps")) <= own_steps:
        return totals
    for folder in log.names_beside(os.pardir):
        earlier = metadata_beside(log, os.pardir, folder) if folder.endswith(parent[:_SHORT_ID]) else {}
        if earlier.get("session_id") == parent:
            carried = _totals(earlier)
            return {name: max(totals[name] - carried[name], 0) for name in _TOTALS}
    return totals


def _totals(metadata: Row) -> dict[str, float]:
    return {name: as_amount(dig(metadata, "stats", name)) for name in _TOTALS}


def _usage(totals: dict[str, float], session: SessionFacts) -> Usage:
    cached = int(totals["session_cached_tokens"])
    return Usage(
        "session",
        session.started,
        session.model,
        tokens_in=max(int(totals["session_prompt_tokens"]) - cached, 0),
        tokens_out=int(totals["session_completion_tokens"]),
        cache_read=cached,
        cost=totals["session_cost"],
    )
