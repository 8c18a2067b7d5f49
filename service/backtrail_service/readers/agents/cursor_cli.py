"""Cursor's CLI: a database for each session, holding a tree of blobs named by their hashes."""

import json
import os
import re
from collections import Counter
from collections.abc import AsyncIterator

from backtrail_service.readers.base import Agent, DatabaseReader
from backtrail_service.readers.database import Database
from backtrail_service.readers.lines import UnreadableError
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.cursor_turns import Turns, model_name, prompt_time
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.tagged import USER_QUERY
from backtrail_service.readers.shapes.tools import tool_result
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_row, as_rows, as_text, decode, unwrap
from backtrail_service.records import Part, Piece
from backtrail_service.sources.model import Layout, Root

# The nodes are protobuf of an unpublished schema: fields 1 and 2, where 32 bytes long, name other blobs.
_REFERENCE = re.compile(rb"[\x0a\x12]\x20(?=(.{32}))", re.DOTALL)
_MESSAGE_START = re.compile(r'\{\s*"(?:role|id|content|providerOptions)"')
_WORKSPACE = re.compile(r"^Workspace Path: (.+)$", re.MULTILINE)
_PLACEHOLDER_TITLE = "New Agent"


class StoreReader(DatabaseReader):
    agent = "cursor"
    version = 2

    @classmethod
    async def claims(cls, db: Database) -> bool:
        return await db.has("meta", "key", "value") and await db.has("blobs", "id", "data")

    async def read(self, db: Database, log: Log) -> None:
        header = await _header(db)
        if not (root := as_text(header.get("latestRootBlobId"))):
            log.may_be_empty = not await db.rows("SELECT 1 FROM blobs LIMIT 1")
            return
        with log.transcript() as out:
            _describe(header, log, out)
            turns, time = Turns(out), guessed(out.session.started)
            async for message in _messages(db, root, out):
                with skip_if_odd(out):
                    role = message["role"]
                    pieces = USER_QUERY.pieces(message.get("content")) if role == "user" else _pieces(message)
                    if role == "system":
                        turns.add_instructions(pieces, time)
                    elif role == "user":
                        out.session.cwd = out.session.cwd or _workspace(pieces)
                        time = prompt_time(pieces) or time
                        turns.add_prompt(pieces, time)
                    else:
                        turns.add_reply(pieces, time)
            turns.end_turn_if_answered()


async def _header(db: Database) -> Row:
    rows = await db.rows("SELECT CAST(value AS TEXT) AS value FROM meta WHERE key = '0'")
    try:
        return as_row(unwrap(bytes.fromhex(as_text(rows[0]["value"])))) if rows else {}
    except ValueError:
        raise UnreadableError("has a header in a format that is not known") from None


def _describe(header: Row, log: Log, out: Transcript) -> None:
    facts, beside = out.session, as_row(log.json_beside("meta.json"))
    facts.name = facts.native_id = as_text(header.get("agentId")) or os.path.basename(log.folder)
    facts.title = "" if header.get("name") == _PLACEHOLDER_TITLE else as_text(header.get("name"))
    facts.cwd = as_text(beside.get("cwd"))
    facts.model = model_name(header.get("lastUsedModel"))
    facts.resume = ["cursor-agent", "--resume", facts.native_id]
    started = moment(header.get("createdAt") or beside.get("createdAtMs"))
    facts.started = started if started.instant else log.modified


async def _messages(db: Database, root: str, out: Transcript) -> AsyncIterator[Row]:
    """Depth first from the root. The blobs that it does not reach are earlier states of the same talk."""
    stored = {row["id"] async for row in db.paged("id", "blobs")}
    seen: set[tuple[str, int]] = set()
    pending: list[tuple[str, int] | Row] = [(root, 1)]
    while pending:
        step = pending.pop()
        if isinstance(step, dict):
            yield step
        elif step not in seen:
            seen.add(step)
            rows = await db.rows("SELECT CAST(data AS BLOB) AS data FROM blobs WHERE id = ?", step[0])
            out.invalid += not rows
            data = (rows[0]["data"] if rows else None) or b""
            if message := _message_in(data):
                pending.append(message)
            pending += reversed(_references(data, stored))


def _references(data: bytes, stored: set[str]) -> list[tuple[str, int]]:
    """Numbered, because the same words said twice are one blob that a node names twice."""
    counts: Counter[str] = Counter()
    found = []
    for name in map(bytes.hex, _REFERENCE.findall(data)):
        if name in stored:
            counts[name] += 1
            found.append((name, counts[name]))
    return found


def _message_in(data: bytes) -> Row | None:
    """Its JSON may have binary framing on both sides, and only `json` can tell where a value ends."""
    text = decode(data)
    start = _MESSAGE_START.search(text)
    try:
        message = json.JSONDecoder().raw_decode(text, start.start())[0] if start else {}
    except (ValueError, RecursionError):
        return None
    return message if message.get("role") in ("system", "user", "assistant", "tool") else None


def _pieces(message: Row) -> list[Piece]:
    content = message.get("content")
    if message["role"] != "tool":
        return content_pieces(content, Part.INJECTED if message["role"] == "system" else Part.MESSAGE)
    return [
        tool_result(result.get("result", result.get("content")), result.get("toolCallId"), result.get("toolName"))
        for result in as_rows(content) or as_rows([content]) or [message]
    ]


def _workspace(pieces: list[Piece]) -> str:
    found = (_WORKSPACE.search(piece.text) for piece in pieces if piece.part is Part.INJECTED)
    return next((each[1].strip() for each in found if each), "")


_HOMES = ("$CURSOR_CONFIG_DIR", "~/.cursor", "$XDG_CONFIG_HOME/cursor", "~/.config/cursor")

AGENT = Agent(
    roots=(
        Root(
            "cursor-chats",
            tuple(f"{home}/chats" for home in _HOMES),
            "sqlite",
            Layout(("*/*/store.db",)),
            agent="cursor",
        ),
    ),
    readers=(StoreReader,),
)
