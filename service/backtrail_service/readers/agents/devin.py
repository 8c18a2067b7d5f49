"""Devin CLI: one database, with a tree of chat-completion messages for each session."""

from typing import ClassVar

from backtrail_service.facts import Outcome
from backtrail_service.readers.base import Agent, DatabaseReader
from backtrail_service.readers.database import Database, among
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.completions import completion_pieces
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.digests import digest
from backtrail_service.readers.shapes.fingerprints import session_fingerprints
from backtrail_service.readers.shapes.harness_text import as_injected
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.outcomes import FAILED, SUCCEEDED, exit_outcome
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_name, as_row, as_text, dig, unwrap
from backtrail_service.records import Message, Part, SessionFacts
from backtrail_service.sources.model import Root

_SESSION_COLUMNS = ("id", "title", "working_directory", "model", "created_at", "hidden")
_COUNTERS = Counters("input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens")


class DevinReader(DatabaseReader):
    """Reads every branch of the tree. A message that several branches hold is one message."""

    agent = "devin"
    session_columns: ClassVar = {"sessions": ("id",), "message_nodes": ("session_id",)}

    @classmethod
    async def claims(cls, db: Database) -> bool:
        return await db.has("sessions", "id") and await db.has("message_nodes", "session_id", "chat_message")

    async def read(self, db: Database, log: Log) -> None:
        present = await db.columns("sessions")
        columns = ", ".join(column for column in _SESSION_COLUMNS if column in present)
        fingerprints = await session_fingerprints(db, "message_nodes", log.touched)
        async for session in db.paged(columns, "sessions", *among("id", log.touched)):
            if session.get("hidden") or session["id"] not in fingerprints:
                continue
            fingerprint = digest(session, fingerprints[session["id"]])
            if log.is_current(session["id"], fingerprint):
                continue
            with log.transcript(session["id"], fingerprint) as out:
                _describe(session, out.session)
                for key, node in (await _latest_nodes(db, session["id"])).items():
                    with skip_if_odd(out):
                        _read_node(key, node, out)


def _describe(row: Row, session: SessionFacts) -> None:
    session.native_id = as_name(row["id"])
    session.title = as_text(row.get("title"))
    session.cwd = as_text(row.get("working_directory"))
    session.model = as_text(row.get("model"))
    session.started = moment(row.get("created_at"))
    session.resume = ["devin", "--resume", session.native_id]


async def _latest_nodes(db: Database, session_id: str) -> dict[str, Row]:
    """Return the last copy of each message, by its key, in the order in which the messages first came."""
    nodes = {}
    async for node in db.paged("*", "message_nodes", "session_id = ?", [session_id]):
        node["chat_message"] = unwrap(node["chat_message"])
        nodes[as_name(dig(node, "chat_message", "message_id")) or f"node {node['page_key']}"] = node
    return nodes


def _read_node(key: str, node: Row, out: Transcript) -> None:
    said = node["chat_message"]
    role = said["role"]
    metadata = as_row(said.get("metadata"))
    thought = dig(said, "thinking", "thinking") or as_text(said.get("thinking"))
    pieces = [*content_pieces(thought, Part.REASONING), *completion_pieces(said)]
    if role == "user" and not metadata.get("is_user_input", True):
        pieces = as_injected(pieces)
    if role == "tool":
        pieces[-1].outcome = _outcome(as_row(metadata.get("extensions")))
    time = moment(metadata.get("created_at") or node.get("created_at"))
    model = as_text(metadata.get("generation_model")) or out.session.model
    message = Message(key, role, time, pieces, ends_turn=is_final_answer(role, pieces))
    message.model = model if role == "assistant" else ""
    out.add(message)
    out.spend(_COUNTERS.usage(metadata.get("metrics"), as_name(metadata.get("request_id")) or key, time, model))


def _outcome(extensions: Row) -> Outcome | None:
    """Return how a call ended. A command that failed is a success too, so only its exit code tells."""
    if exited := exit_outcome(dig(extensions, "chisel/terminal_output", "exit", "exit_code")):
        return exited
    result = as_row(extensions.get("chisel/tool_result_meta"))
    if result.get("success") is False:
        return FAILED
    is_command = "chisel/terminal_output" in extensions or as_text(result.get("kind")).startswith("exec")
    return SUCCEEDED if result.get("success") and not is_command else None


_FOLDERS = ("$XDG_DATA_HOME", "~/.local/share", "~/Library/Application Support", "$APPDATA")

AGENT = Agent(
    roots=(Root("devin-db", tuple(f"{folder}/devin/cli/sessions.db" for folder in _FOLDERS), "sqlite", agent="devin"),),
    readers=(DevinReader,),
)
