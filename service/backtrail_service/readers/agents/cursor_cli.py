"""Cursor's CLI: a database for each session, holding a tree of blobs named by their hashes."""

import json
import os
import re
from collections import Counter
from collections.abc import AsyncIterator
from typing import NamedTuple

from backtrail_service.readers.base import Agent, DatabaseReader
from backtrail_service.readers.database import Database
from backtrail_service.readers.lines import UnreadableError
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.actions import is_shell_tool
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.cursor_turns import Turns, model_name, prompt_time
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.outcomes import EXIT_CODE, FAILED, OUTPUT, judge, opening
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
_COMMAND_ENDS = (opening(rf"Exit code: {EXIT_CODE}\n\n(?:Command output:\n\n```\n)?{OUTPUT}"),)
_PLACEHOLDER_TITLE = "New Agent"


class _Reference(NamedTuple):
    blob_id: str
    occurrence: int
    """Counts from 1 within a node. The same words said twice are one blob, which the node names twice."""


class StoreReader(DatabaseReader):
    agent = "cursor"
    version = 2

    @classmethod
    async def claims(cls, db: Database) -> bool:
        return await db.has("meta", "key", "value") and await db.has("blobs", "id", "data")

    async def read(self, db: Database, log: Log) -> None:
        header = await _header(db)
        root = as_text(header.get("latestRootBlobId"))
        if not root:
            log.may_be_empty = not await db.rows("SELECT 1 FROM blobs LIMIT 1")
            return
        with log.transcript() as out:
            _describe(header, log, out)
            turns = Turns(out)
            time = guessed(out.session.started)
            async for message in _messages(db, root, out):
                with skip_if_odd(out):
                    role = message["role"]
                    pieces = _message_pieces(message)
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
    """Return the session's facts, which are stored as JSON in hexadecimal."""
    rows = await db.rows("SELECT CAST(value AS TEXT) AS value FROM meta WHERE key = '0'")
    if not rows:
        return {}
    try:
        return as_row(unwrap(bytes.fromhex(as_text(rows[0]["value"]))))
    except ValueError:
        raise UnreadableError("has a header in a format that is not known") from None


def _describe(header: Row, log: Log, out: Transcript) -> None:
    facts = out.session
    beside = as_row(log.json_beside("meta.json"))
    facts.name = facts.native_id = as_text(header.get("agentId")) or os.path.basename(log.folder)
    facts.title = "" if header.get("name") == _PLACEHOLDER_TITLE else as_text(header.get("name"))
    facts.cwd = as_text(beside.get("cwd"))
    facts.model = model_name(header.get("lastUsedModel"))
    facts.resume = ["cursor-agent", "--resume", facts.native_id]
    started = moment(header.get("createdAt") or beside.get("createdAtMs"))
    facts.started = started if started.instant else log.modified


async def _messages(db: Database, root: str, out: Transcript) -> AsyncIterator[Row]:
    """Yield the messages depth first from the root. Blobs that it does not reach are the session's earlier states."""
    stored = {row["id"] async for row in db.paged("id", "blobs")}
    seen: set[_Reference] = set()
    pending: list[_Reference | Row] = [_Reference(root, occurrence=1)]
    while pending:
        step = pending.pop()
        if isinstance(step, dict):
            yield step
        elif step not in seen:
            seen.add(step)
            rows = await db.rows("SELECT CAST(data AS BLOB) AS data FROM blobs WHERE id = ?", step.blob_id)
            if not rows:
                out.invalid += 1
                continue
            data = rows[0]["data"] or b""
            if message := _message_in(data):
                pending.append(message)
            pending += reversed(_references(data, stored))


def _references(data: bytes, stored: set[str]) -> list[_Reference]:
    """Return the stored blobs that a node names, in order."""
    counts: Counter[str] = Counter()
    found = []
    for blob_id in map(bytes.hex, _REFERENCE.findall(data)):
        if blob_id in stored:
            counts[blob_id] += 1
            found.append(_Reference(blob_id, counts[blob_id]))
    return found


def _message_in(data: bytes) -> Row | None:
    """Return the message that a blob holds, or None."""
    text = decode(data)
    start = _MESSAGE_START.search(text)
    if not start:
        return None
    try:
        # The JSON may have binary framing on both sides, and only `json` can tell where a value ends.
        message, _ = json.JSONDecoder().raw_decode(text, start.start())
    except (ValueError, RecursionError):
        return None
    return message if message.get("role") in ("system", "user", "assistant", "tool") else None


def _message_pieces(message: Row) -> list[Piece]:
    content = message.get("content")
    if message["role"] == "user":
        return USER_QUERY.pieces(content)
    if message["role"] != "tool":
        return content_pieces(content, Part.INJECTED if message["role"] == "system" else Part.MESSAGE)
    results = as_rows(content) or as_rows([content]) or [message]
    return list(map(_result, results))


def _result(block: Row) -> Piece:
    result = tool_result(block.get("result", block.get("content")), block.get("toolCallId"), block.get("toolName"))
    phrases = _COMMAND_ENDS if is_shell_tool(result.tool) else ()
    judge(result, phrases, otherwise=FAILED if block.get("isError") else None)
    return result


def _workspace(pieces: list[Piece]) -> str:
    """Return the working directory that the harness told the model, or an empty string."""
    for piece in pieces:
        if piece.part is Part.INJECTED and (found := _WORKSPACE.search(piece.text)):
            return found[1].strip()
    return ""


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
