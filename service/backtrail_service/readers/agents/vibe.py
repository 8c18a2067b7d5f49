"""Mistral Vibe: a folder for each session, with undated messages and a file of metadata."""

import glob
import os
import tomllib
from collections.abc import Iterator

from backtrail_service.facts import State
from backtrail_service.readers.base import Agent, DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.places import settings_text
from backtrail_service.readers.shapes.actions import is_shell_tool, search_replace_edits
from backtrail_service.readers.shapes.blocks import Wrappers
from backtrail_service.readers.shapes.completions import completion_pieces
from backtrail_service.readers.shapes.digests import Occurrences, content_digest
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
from backtrail_service.readers.values import Row, as_amount, as_count, as_row, as_rows, as_text, dig
from backtrail_service.records import Message, Part, Piece, SessionFacts, Usage
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.model import Layout, Root

_METADATA = "meta.json"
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
    files = ("messages.jsonl",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        has_metadata = os.path.isfile(os.path.join(log.folder, _METADATA))
        return belongs_to(cls.agent, log, ".vibe") or (has_metadata and "environment" in _metadata(log))

    def read(self, log: Log) -> None:
        out = log.transcript()
        session = out.session
        metadata = _metadata(log)
        _describe(metadata, log, session)
        if session.relation == "fork":
            out.link(session.parent)
        messages = []
        occurrences = Occurrences()
        for line, row in log.rows(out):
            with skip_if_odd(out):
                messages.append(_message(row, line, session, occurrences))
        if messages:  # so that the session is dated by its last save
            ended = guessed(moment(metadata.get("end_time")))
            messages[-1].time = ended if ended.instant else messages[-1].time
        for message in messages:
            out.add(message)
        out.spend(_usage(_own_totals(metadata, messages, log), session))


def _metadata(log: Log, *folders: str) -> Row:
    """Return a session's metadata. It also holds the whole configuration, so take named fields only."""
    return as_row(log.json_beside(*folders, _METADATA))


def _describe(metadata: Row, log: Log, session: SessionFacts) -> None:
    above, folder = os.path.split(log.folder)
    session.native_id = as_text(metadata.get("session_id")) or folder
    session.name = session.native_id
    session.title = as_text(metadata.get("title"))
    session.cwd = as_text(dig(metadata, "environment", "working_directory"))
    session.branch = as_text(metadata.get("git_branch"))
    session.model = _model(metadata)
    started = moment(metadata.get("start_time"))
    session.started = started if started.instant else log.modified
    session.parent = as_text(metadata.get("parent_session_id"))
    if os.path.basename(above) == "agents":
        session.parent = session.parent or as_text(_metadata(log, os.pardir, os.pardir).get("session_id"))
        session.relation = "subagent"
    elif metadata:
        session.relation = "fork" if session.parent else ""
        session.resume = ["vibe", "--resume", session.native_id]


def _model(metadata: Row) -> str:
    """Return the name of the model, which the configuration chooses by an alias."""
    alias = as_text(dig(metadata, "config", "active_model") or metadata.get("model"))
    listed = dig(metadata, "config", "models")
    models = as_rows(list(listed.values()) if isinstance(listed, dict) else listed)
    names = (as_text(model.get("name")) for model in models if model.get("alias") == alias)
    return next(names, alias)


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
        call.changes = search_replace_edits(call.files[0], call.text.partition("content: ")[2])


def _own_totals(metadata: Row, messages: list[Message], log: Log) -> dict[str, float]:
    """Return the session's totals, less those of the session that it goes on from after a compaction."""
    totals = _totals(metadata)
    parent = as_text(metadata.get("parent_session_id"))
    # Each prompt and reply is a step, so more steps than that were carried over. A fork starts from zero.
    own_steps = sum(message.role != "tool" for message in messages)
    if not parent or as_count(dig(metadata, "stats", "steps")) <= own_steps:
        return totals
    for folder in log.names_beside(os.pardir):
        earlier = _metadata(log, os.pardir, folder) if folder.endswith(parent[:_SHORT_ID]) else {}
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


def _configured_sessions(caller: Caller) -> Iterator[str]:
    home = caller.variable_path("VIBE_HOME") or caller.absolute("~/.vibe")
    settings = settings_text(os.path.join(home, "config.toml"))
    if "save_dir" not in settings:  # this runs on every call, and parsing is slow
        return
    try:
        folder = as_text(dig(tomllib.loads(settings), "session_logging", "save_dir"))
    except tomllib.TOMLDecodeError:
        return  # Vibe does not start with it either
    if folder:
        yield glob.escape(caller.absolute(folder))


AGENT = Agent(
    roots=(
        Root(
            "vibe-sessions",
            ("$VIBE_HOME/logs/session", "~/.vibe/logs/session"),
            "jsonl",
            Layout(("*/messages.jsonl", "*/agents/*/messages.jsonl")),
            agent="vibe",
            more_places=_configured_sessions,
        ),
    ),
    readers=(VibeReader,),
)
