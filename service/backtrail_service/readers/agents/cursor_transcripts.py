"""Cursor's agent transcripts: JSONL, or plain text in the oldest builds. Only recent ones date prompts."""

import os
import re
from pathlib import PurePath

from backtrail_service.facts import State
from backtrail_service.readers.base import Agent, DatabaseReader, DocumentReader
from backtrail_service.readers.database import Database
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.cursor_turns import Turns, prompt_time
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.tagged import USER_QUERY
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_text, dig
from backtrail_service.records import Label, Part, Piece
from backtrail_service.sources.model import Layout, Root

_FOLDER = "agent-transcripts"
_TURN_START = re.compile(r"^(user|assistant):$\n?", re.MULTILINE)
_PART_START = re.compile(r"^\[(Thinking|Tool call|Tool result)\] ?", re.MULTILINE)
_INDENTED = re.compile(r"(?:[ \t].*\n?|\n)*")
_ARGUMENT = re.compile(r"^ {1,4}(\w+): ?", re.MULTILINE)


class TranscriptReader(DocumentReader):
    """Reads a transcript, giving each reply its prompt's time.

    Undated messages take the file's time, so all of them move when it grows.
    """

    agent = "cursor"
    version = 2
    marks_turn_ends = True
    files = ("*.{jsonl,txt}",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        if _FOLDER not in PurePath(log.path).parts:
            return False
        return log.path.endswith(".txt") or any("message" in row and "role" in row for _, row in log.rows())

    def read(self, log: Log) -> None:
        out = log.transcript()
        _describe(log, out)
        if log.path.endswith(".txt"):
            _read_text(log, Turns(out), out)
        else:
            _read_rows(log, Turns(out), out)


def _describe(log: Log, out: Transcript) -> None:
    facts = out.session
    folders = PurePath(log.folder).parts[::-1]  # innermost first
    facts.native_id = log.stem
    # The project's folder name cannot be turned back into a path.
    up = [".."] * (folders.index(_FOLDER) + 1)
    facts.cwd = as_text(dig(log.json_beside(*up, ".workspace-trusted"), "workspacePath"))
    if folders[0] == "subagents":
        facts.parent = folders[1]
        facts.relation = "subagent"


def _read_rows(log: Log, turns: Turns, out: Transcript) -> None:
    marks_ends = False
    time = log.modified
    for line, row in log.rows(out):
        with skip_if_odd(out):
            content = dig(row, "message", "content")
            if row.get("role") == "user":
                pieces = USER_QUERY.pieces(content)
                time = prompt_time(pieces) or time
                turns.add_prompt(pieces, time, line)
            elif row.get("role") in ("assistant", "tool"):
                turns.add_reply(content_pieces(content), time, line)
            elif row.get("type") == "turn_ended":
                marks_ends = True
                error = as_text(row.get("error"))
                if row.get("status") == "aborted" or error.startswith("User aborted"):
                    turns.end_turn(State.INTERRUPTED)
                elif row.get("status") == "error":
                    turns.end_turn(State.ERROR, error)
                else:
                    turns.end_turn()
    if not marks_ends:
        turns.end_turn_if_answered()


def _read_text(log: Log, turns: Turns, out: Transcript) -> None:
    _, *parts = _TURN_START.split(log.text)
    time = log.modified
    for role, text in zip(parts[::2], parts[1::2], strict=True):
        if role == "user":
            pieces = USER_QUERY.split(text.strip())
            time = prompt_time(pieces) or time
            turns.add_prompt(pieces, time)
        else:
            turns.add_reply(_reply_pieces(text), time)
    turns.end_turn_if_answered()


def _reply_pieces(text: str) -> list[Piece]:
    """Split a reply into its parts.

    A marked part is its own line and the indented ones after it. What follows is said to the user.
    """
    said, *parts = _PART_START.split(text)
    pieces = [Piece(Part.MESSAGE, said.strip())]
    for mark, part in zip(parts[::2], parts[1::2], strict=True):
        heading, _, rest = part.partition("\n")
        indented = _INDENTED.match(rest)
        end = indented.end() if indented else 0
        body = rest[:end]
        said = rest[end:]
        if mark != "Tool call" and not body.strip() and not rest.startswith("\n"):  # a paragraph without indents
            body, _, said = rest.partition("\n\n")
        if mark == "Thinking":
            pieces.append(Piece(Part.REASONING, f"{heading}\n{body}".strip()))
        elif mark == "Tool call":
            pieces.append(tool_call(heading.strip(), _arguments(body) or body.strip()))
        elif body.strip():
            pieces.append(tool_result(body.strip(), tool=heading.strip()))
        pieces.append(Piece(Part.MESSAGE, said.strip()))
    return pieces


def _arguments(body: str) -> Row:
    """Return a call's `name: value` lines as its arguments; empty if the text is not of that form."""
    loose, *parts = _ARGUMENT.split(body)
    names = parts[::2]
    values = [value.strip() for value in parts[1::2]]
    has_repeated_name = len(set(names)) < len(names)
    if loose.strip() or has_repeated_name:
        return {}
    return dict(zip(names, values, strict=True))


class TitleReader(DatabaseReader):
    agent = "cursor"
    files = ("ai-code-tracking.db",)
    is_index = True

    @classmethod
    async def claims(cls, db: Database) -> bool:
        return await db.has("conversation_summaries", "conversationId", "title")

    async def read(self, db: Database, log: Log) -> None:
        async for row in db.paged("conversationId, title", "conversation_summaries"):
            log.labels.append(Label(as_text(row["conversationId"]), as_text(row["title"])))


def _prefer_newest_form(path: str) -> tuple[str, int]:
    """Rank a transcript in a folder of its own above a loose one, and JSONL above text."""
    project, _, within = path.rpartition(_FOLDER + os.sep)
    name, suffix = os.path.splitext(os.path.basename(within))
    rank = within.count(os.sep)
    if suffix == ".jsonl":
        rank += 1
    return project + name, rank


_LAYOUT = Layout(
    tuple(f"*/{_FOLDER}/{end}" for end in ("*.{jsonl,txt}", "*/*.{jsonl,txt}", "*/subagents/*.jsonl")),
    indexes=("../ai-tracking/ai-code-tracking.db",),
    rank=_prefer_newest_form,
)

AGENT = Agent(
    roots=(
        Root(
            "cursor-transcripts", ("$CURSOR_DATA_DIR/projects", "~/.cursor/projects"), "jsonl", _LAYOUT, agent="cursor"
        ),
    ),
    readers=(TranscriptReader, TitleReader),
)
