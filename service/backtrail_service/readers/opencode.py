"""opencode: one database of sessions, messages and their parts."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import ClassVar

from backtrail_service.readers.base import Agent, DatabaseReader
from backtrail_service.readers.database import Database
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import join_text
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.times import moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_amount, as_count, as_row, as_text, dig, first, unwrap
from backtrail_service.records import Message, Part, Piece, Time, Usage
from backtrail_service.sources.formats import FOLDER_LAYOUTS
from backtrail_service.sources.model import Root

_FORK_TITLE = re.compile(r"\(fork #\d+\)$")
_PLACEHOLDER_TITLE = re.compile(r"(New|Child) session - \d{4}-")
_MESSAGES_A_READ = 50


class OpencodeReader(DatabaseReader):
    agent = "opencode"
    program: ClassVar[str] = "opencode"

    @classmethod
    async def claims(cls, db: Database) -> bool:
        return (
            await db.has("session", "id", "title")
            and await db.has("message", "id", "session_id", "data")
            and await db.has("part", "message_id", "data")
        )

    async def read(self, db: Database, log: Log) -> None:
        can_tell = await db.has("part", "session_id", "time_updated") and await db.has("message", "time_updated")
        async for session in db.paged("*", "session"):
            fingerprint = await _fingerprint(db, session) if can_tell else ""
            if not (can_tell and log.is_current(session["id"], fingerprint)):
                with log.transcript(session["id"], fingerprint) as out:
                    await self._read_session(db, session, out)

    async def _read_session(self, db: Database, session: Row, out: Transcript) -> None:
        self._describe(session, out)
        conversation = _Conversation(out)
        listed = await db.rows("SELECT id FROM message WHERE session_id = ? ORDER BY time_created, id", session["id"])
        for start in range(0, len(listed), _MESSAGES_A_READ):
            ids = [row["id"] for row in listed[start : start + _MESSAGES_A_READ]]
            marks = ", ".join("?" * len(ids))
            parts = defaultdict(list)
            for part in sorted(
                await db.rows(f"SELECT * FROM part WHERE message_id IN ({marks})", *ids), key=_part_order
            ):
                parts[part["message_id"]].append(unwrap(part["data"]))
            for row in await db.rows(f"SELECT * FROM message WHERE id IN ({marks}) ORDER BY time_created, id", *ids):
                conversation.add(unwrap(row["data"]), moment(row["time_created"]), parts[row["id"]])
        if not conversation.has_usage:
            out.spend(_session_usage(session, out))

    def _describe(self, session: Row, out: Transcript) -> None:
        facts, title = out.session, as_text(session.get("title"))
        facts.native_id = session["id"]
        facts.title = "" if _PLACEHOLDER_TITLE.match(title) else title
        facts.cwd = as_text(session.get("directory"))
        facts.started = moment(session.get("time_created"))
        facts.resume = [self.program, "--session", session["id"]]
        facts.parent = as_text(first(session, "parent_id", "fork_session_id"))
        if session.get("parent_id"):
            facts.relation = "subagent"
        elif facts.parent or _FORK_TITLE.search(title):
            facts.relation = "fork"


class _Conversation:
    """A fork's copies get new ids and keep their times, so messages are keyed by time and role."""

    def __init__(self, out: Transcript) -> None:
        self._out = out
        self._seen: dict[str, int] = defaultdict(int)
        self.has_usage = False

    def add(self, data: object, time: Time, parts: list[object]) -> None:
        out = self._out
        out.invalid += sum(not isinstance(each, dict) for each in (data, *parts))
        if not isinstance(data, dict):
            return
        role = as_text(data.get("role"))
        text_part = Part.SUMMARY if data.get("summary") is True else Part.MESSAGE
        pieces = join_text([piece for part in parts for piece in _pieces(as_row(part), text_part)])
        stamp = f"{role} {time.instant}"
        if not self._seen and pieces:
            out.link(f"{stamp} {pieces[0].text}")
        self._seen[stamp] += 1
        key = f"{stamp} {self._seen[stamp]}"
        model = as_text(data.get("modelID")) if role == "assistant" else ""
        is_done = bool(data.get("error")) or data.get("finish") not in (None, "tool-calls", "unknown")
        out.add(Message(key, role, time, pieces, model=model, copyable=True, ends_turn=is_done))
        # A message of several steps keeps only its last step's tokens.
        steps = [part for part in map(as_row, parts) if part.get("type") == "step-finish" and "tokens" in part]
        for number, step in enumerate(steps or [data]):
            usage = _usage(f"{key} {number}", time, model, as_row(step.get("tokens")), step.get("cost"))
            self.has_usage |= bool(usage.tokens_in or usage.tokens_out or usage.cost)
            out.spend(usage)


def _pieces(part: Row, text_part: Part) -> Iterable[Piece]:
    kind = part.get("type")
    if kind == "text":
        yield Piece(Part.INJECTED if part.get("synthetic") else text_part, as_text(part.get("text")))
    elif kind == "reasoning":
        yield Piece(Part.REASONING, as_text(part.get("text")))
    elif kind == "subtask":
        yield Piece(Part.MESSAGE, as_text(part.get("prompt")))
    elif kind == "tool":
        state = as_row(part.get("state"))
        yield tool_call(part.get("tool"), state.get("input"), part.get("callID"))
        if output := first(state, "output", "error"):
            yield tool_result(output, part.get("callID"), part.get("tool"))


def _usage(key: str, time: Time, model: str, tokens: Row, cost: object) -> Usage:
    output = as_count(tokens.get("output")) + as_count(tokens.get("reasoning"))
    read, written = (as_count(dig(tokens, "cache", way)) for way in ("read", "write"))
    return Usage(key, time, model, as_count(tokens.get("input")), output, read, written, as_amount(cost), True)


def _session_usage(session: Row, out: Transcript) -> Usage:
    tokens: Row = {name: session.get(f"tokens_{name}") for name in ("input", "output", "reasoning")}
    tokens["cache"] = {way: session.get(f"tokens_cache_{way}") for way in ("read", "write")}
    return _usage(session["id"], out.session.started, out.session.model, tokens, session.get("cost"))


def _part_order(part: Row) -> str:
    return as_text(part.get("id"))  # ids rise with time


async def _fingerprint(db: Database, session: Row) -> str:
    """Parts change in place and deletions move no time, so neither shows in the session's own row."""
    summary = "SELECT count(*) || ':' || total(time_updated) FROM {} WHERE session_id = ?1"
    children = await db.rows(f"SELECT ({summary.format('message')}) a, ({summary.format('part')}) b", session["id"])
    return str([*children[0].values(), *session.values()])


_DATA_FOLDERS = (
    "$XDG_DATA_HOME/opencode",
    "$OPENCODE_DATA/data/opencode",
    "$OPENCODE_DATA",
    "~/.local/share/opencode",
    "~/.config/opencode",
    "~/.OpenCodeData/data/opencode",
)
_DATABASES = tuple(f"{folder}/{name}" for folder in _DATA_FOLDERS for name in ("opencode.db", "opencode-*.db"))

AGENT = Agent(
    roots=(
        Root("opencode-sessions", ("~/.config/opencode/sessions",), "jsonl", FOLDER_LAYOUTS["jsonl"], agent="opencode"),
        Root("opencode-db", ("$OPENCODE_DB", *_DATABASES), "sqlite", agent="opencode"),
    ),
    readers=(OpencodeReader,),
)
