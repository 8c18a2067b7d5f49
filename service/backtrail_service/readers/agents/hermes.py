"""Hermes Agent: a database for each profile, and files beside it that can hold the same sessions."""

import os
import re
from typing import ClassVar

from backtrail_service.readers.base import Agent, DatabaseReader, DocumentReader
from backtrail_service.readers.database import Database, among, quoted
from backtrail_service.readers.families.hermes_prompts import SUMMARY_OPENINGS, set_apart, steering
from backtrail_service.readers.families.hermes_results import judge_result
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import Wrappers
from backtrail_service.readers.shapes.completions import completion_pieces
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.digests import Occurrences, content_digest, digest
from backtrail_service.readers.shapes.fingerprints import session_fingerprints
from backtrail_service.readers.shapes.odd_rows import object_rows, skip_if_odd
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_amount, as_name, as_row, as_text, decode, first, unwrap
from backtrail_service.records import Message, Part, Piece
from backtrail_service.sources.model import Layout, Root

_WRAPPERS = Wrappers("memory-context", "system-reminder")
_PARTS_MARK = "\0json:"
_SESSION_ID = re.compile(r"\d{8}_\d{6}_[0-9a-f]+")
_PROFILE = re.compile(r"[/\\]profiles[/\\](\w[\w-]*)([/\\]sessions)?$")
_COUNTERS = Counters("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_DISTINCTIVE_LENGTH = 120


class HermesReader(DatabaseReader):
    agent = "hermes"
    version = 2
    session_columns: ClassVar = {"sessions": ("id",), "messages": ("session_id",)}

    @classmethod
    async def claims(cls, db: Database) -> bool:
        if not await db.has("messages", "session_id", "role", "content", "timestamp"):
            return False
        return await db.has("messages", "tool_calls", "tool_name") or await db.has("sessions", "source", "started_at")

    async def read(self, db: Database, log: Log) -> None:
        only = await _with_children(db, log.touched)
        messages = await session_fingerprints(db, "messages", only)
        sessions = await _session_rows(db, only)
        parents = sessions
        if only is not None:
            parents = await _session_rows(db, {as_name(row.get("parent_session_id")) for row in sessions.values()})
        for name in dict.fromkeys([*messages, *sessions]):
            session = sessions.get(name, {})
            parent = parents.get(session.get("parent_session_id"), {})
            relation = _relation(session, parent)
            fingerprint = digest(session, messages.get(name), relation)
            if log.is_current(as_name(name), fingerprint):
                continue
            with log.transcript(as_name(name), fingerprint) as out, skip_if_odd(out):
                conversation = _Conversation(session, log, out)
                if relation:
                    out.session.parent = as_name(session["parent_session_id"])
                    out.session.relation = relation
                async for row in db.paged("*", "messages", "session_id IS ?", [name]):
                    conversation.add(row)
                _spend_totals(session, out)


def _spend_totals(session: Row, out: Transcript) -> None:
    cost = as_amount(session.get("actual_cost_usd")) or as_amount(session.get("estimated_cost_usd"))
    usage = _COUNTERS.usage(session, "totals", out.session.started, out.session.model, cost=cost)
    usage.provider = as_text(session.get("billing_provider"))
    out.spend(usage)


async def _with_children(db: Database, names: set[str] | None) -> set[str] | None:
    """Return these sessions and their children, whose relation depends on when the parent ended."""
    if names is None or not await db.has("sessions", "id", "parent_session_id"):
        return names
    children = db.paged("id", "sessions", *among("parent_session_id", names))
    return names | {as_name(child["id"]) async for child in children}


async def _session_rows(db: Database, only: set[str] | None) -> dict[object, Row]:
    """Return the rows of `sessions` by id, without the system prompt, which is long and is not read."""
    columns = await db.columns("sessions")
    if "id" not in columns:
        return {}
    wanted = ", ".join(quoted(column) for column in columns if column != "system_prompt")
    return {row["id"]: row async for row in db.paged(wanted, "sessions", *among("id", only), key="id")}


class SnapshotReader(DocumentReader):
    agent = "hermes"
    version = 2
    files = ("session_*.json",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        names = as_row(log.json).keys()
        return names >= {"session_id", "messages"} and not names.isdisjoint(("session_start", "platform"))

    def read(self, log: Log) -> None:
        out = log.transcript()
        out.session.name = as_name(log.json["session_id"]) or log.stem.removeprefix("session_")
        conversation = _Conversation(log.json, log, out)
        for position, row in enumerate(object_rows(log.json["messages"], out), 1):
            conversation.add(row, position)


class GatewayLogReader(DocumentReader):
    """Reads the gateway's log. Its rows could be any agent's, so without a header its name or place must tell."""

    agent = "hermes"
    version = 2
    files = ("*.jsonl",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        is_in_place = _SESSION_ID.fullmatch(log.stem) or ".hermes" in log.folder.split(os.sep)
        return bool(is_in_place or re.match(rb'\{"role": ?"session_meta"', log.head(32)))

    def read(self, log: Log) -> None:
        out = log.transcript()
        conversation = _Conversation({}, log, out)
        for line, row in log.rows(out):
            if row.get("role") == "session_meta":
                out.session.model = as_text(row.get("model"))
            conversation.add(row, line)


class _Conversation:
    """Turns one session's rows into messages.

    Keys come from content: the three forms, and a continuation's copies, share neither ids nor times.
    """

    def __init__(self, session: Row, log: Log, out: Transcript) -> None:
        self._out = out
        self._occurrences = Occurrences()
        self._previous = ""
        self._retired: set[tuple[str, int]] = set()
        facts = out.session
        facts.native_id = facts.name
        facts.title = as_text(session.get("title"))
        facts.cwd = as_text(session.get("cwd") or _settings(session).get("cwd"))
        facts.branch = as_text(session.get("git_branch"))
        facts.model = as_text(session.get("model"))
        facts.started = moment(first(session, "started_at", "session_start"))
        profile = _PROFILE.search(log.folder)
        profile_flags = ["--profile", profile[1]] if profile else []
        facts.resume = ["hermes", *profile_flags, "--resume", facts.name]

    def add(self, row: Row, line: int = 0) -> None:
        with skip_if_odd(self._out):
            self._add(row, line)

    def _add(self, row: Row, line: int) -> None:
        role = as_text(row.get("role"))
        facts = self._out.session
        pieces = completion_pieces(_with_decoded_content(row), _WRAPPERS)
        pieces = [piece for piece in pieces if piece.text or piece.tool or piece.call_id]
        if role == "session_meta" or not pieces:
            return
        time = moment(row.get("timestamp"))
        content_hash = content_digest(role, pieces)
        # Compaction in place retires every row, and writes the ones that it keeps again.
        if (content_hash, time.instant) in self._retired:
            return
        if row.get("active") == 0:
            self._retired.add((content_hash, time.instant))
        # A short "go on" is the same message only after the same one.
        key = self._occurrences.key(content_hash if _is_distinctive(pieces) else f"{self._previous} {content_hash}")
        self._previous = content_hash
        pieces = set_apart(pieces) if role == "user" else [_as_summary(piece) for piece in pieces]
        if role == "tool":
            judge_result(pieces[0])
        is_done = is_final_answer(role, pieces)
        if not time.written:
            time = guessed(facts.started)
        model = facts.model if role == "assistant" else ""
        self._out.add(Message(key, role, time, pieces, line=line, model=model, copyable=True, ends_turn=is_done))
        if role == "tool" and (typed := steering(pieces[0].text)):
            self._out.add(Message(f"{key} steered", "user", time, [Piece(Part.MESSAGE, typed)], line, copyable=True))


def _with_decoded_content(row: Row) -> Row:
    """Return the row with its content as text or parts. A cell may hold bytes, or parts as marked JSON."""
    content = row.get("content")
    if isinstance(content, bytes):
        content = decode(content)
    if isinstance(content, str) and content.startswith(_PARTS_MARK):
        content = unwrap(content.removeprefix(_PARTS_MARK))
    return row | {"content": content}


def _is_distinctive(pieces: list[Piece]) -> bool:
    """Whether the content alone tells a message from all others."""
    return any(
        piece.call_id or len(piece.text) >= _DISTINCTIVE_LENGTH for piece in pieces if piece.part is not Part.REASONING
    )


def _as_summary(piece: Piece) -> Piece:
    is_summary = piece.part is Part.MESSAGE and piece.text.startswith(SUMMARY_OPENINGS)
    return Piece(Part.SUMMARY, piece.text) if is_summary else piece


def _settings(session: Row) -> Row:
    return as_row(unwrap(session.get("model_config")))


def _relation(session: Row, parent: Row) -> str:
    """Return how a session relates to its parent: `fork`, `subagent` or not at all.

    One that goes on from a compacted parent starts with some of its history, so it is a fork.
    """
    settings = _settings(session)
    if not session.get("parent_session_id") or "_reset_from" in settings:
        return ""
    if "_delegate_from" in settings:
        return "subagent"
    if "_branched_from" in settings:
        return "fork"
    has_ended = 0 < as_amount(parent.get("ended_at")) <= as_amount(session.get("started_at"))
    return "fork" if has_ended else "subagent"


_HOMES = tuple(
    home + profile
    for home in ("$HERMES_HOME", "~/.hermes", "$LOCALAPPDATA/hermes", "~/AppData/Local/hermes")
    for profile in ("", "/profiles/*")
)
_FOLDERS = tuple(f"{home}/sessions" for home in _HOMES)

AGENT = Agent(
    roots=(
        Root("hermes-db", tuple(f"{home}/state.db" for home in _HOMES), "sqlite", agent="hermes"),
        Root("hermes-gateway", _FOLDERS, "jsonl", Layout(("*.jsonl",)), agent="hermes"),
        Root("hermes-sessions", _FOLDERS, "json", Layout(("session_*.json",)), agent="hermes"),
    ),
    readers=(HermesReader, SnapshotReader, GatewayLogReader),
)
