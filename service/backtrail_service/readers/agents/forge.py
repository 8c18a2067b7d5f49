"""ForgeCode: one database, in which each conversation is a JSON document that is replaced on every save."""

import re
from typing import ClassVar

from backtrail_service.readers.base import Agent, DatabaseReader
from backtrail_service.readers.database import Database, among
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import Wrappers, join_text
from backtrail_service.readers.shapes.closed_databases import ClosedDatabaseReader
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.digests import Occurrences, content_digest, digest
from backtrail_service.readers.shapes.harness_text import with_command
from backtrail_service.readers.shapes.odd_rows import object_rows, skip_if_odd
from backtrail_service.readers.shapes.outcomes import EXIT_CODE, FAILED, OUTPUT, SUCCEEDED, judge, opening
from backtrail_service.readers.shapes.renamed_arguments import renamed_call
from backtrail_service.readers.shapes.sql_times import utc_moment
from backtrail_service.readers.shapes.tagged import OwnWords
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import guessed
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_amount, as_name, as_row, as_rows, as_text, dig, first, unwrap
from backtrail_service.records import Message, Part, Piece
from backtrail_service.sources.model import Root

_PROMPT = OwnWords(
    "task", "feedback", otherwise=Wrappers("system_date", "system[_-]reminder", "file_content", "directory_listing")
)
_SUMMARY_OPENING = "Use the following summary frames"
_FOLDER = re.compile(r"<current_working_directory>([^<\n]+)</current_working_directory>")
_OLDER_PATCH_NAMES = {"search": "old_string", "content": "new_string"}
_COMMAND_ENDS = (
    opening(rf'<shell_output\s[\s\S]{{0,20000}}?\sexit_code="{EXIT_CODE}"\s*>{OUTPUT}'),
    opening(rf"<shell_output>[\s\S]{{0,20000}}?<exit_code>{EXIT_CODE}</exit_code>"),
)
_COUNTERS = Counters("prompt_tokens", "completion_tokens", "cached_tokens", "", sent_includes_cache=True)


class ForgeReader(DatabaseReader):
    agent = "forge"
    session_columns: ClassVar = {"conversations": ("conversation_id",)}

    @classmethod
    async def claims(cls, db: Database) -> bool:
        columns = ("conversation_id", "title", "workspace_id", "context", "created_at", "updated_at")
        return await db.has("conversations", *columns)

    async def read(self, db: Database, log: Log) -> None:
        columns = "conversation_id, title, created_at, updated_at, length(context) AS size"
        wanted = among("conversation_id", log.touched)
        rows = db.paged(columns, "conversations", f"context IS NOT NULL AND {wanted.sql}", wanted.parameters)
        listed = [row async for row in rows]
        log.may_be_empty = not listed
        for row in listed:
            name = as_name(row["conversation_id"])
            fingerprint = digest(row)
            if log.is_current(name, fingerprint):
                continue
            for stored in await db.rows("SELECT context FROM conversations WHERE rowid = ?", row["page_key"]):
                context = unwrap(stored["context"])
                if not isinstance(context, dict):
                    log.slots.add(name)  # what was read of it before stays
                    log.invalid += 1
                    log.report("has a conversation that is damaged, or in a form that is not known")
                    continue
                with log.transcript(name, fingerprint) as out:
                    _describe(row, context, out)
                    _read_messages(context, out)


class OtherTablesReader(ClosedDatabaseReader):
    """Some releases keep a service's token in the same file."""

    agent = "forge"


def _describe(row: Row, context: Row, out: Transcript) -> None:
    session = out.session
    session.native_id = session.name
    session.title = as_text(row["title"])
    session.started = utc_moment(row["created_at"])
    session.resume = ["forge", "conversation", "resume", session.name]
    if context.get("initiator") == "agent":
        session.relation = "subagent"


def _read_messages(context: Row, out: Transcript) -> None:
    time = guessed(out.session.started)
    occurrences = Occurrences()
    for entry in object_rows(context.get("messages"), out):
        with skip_if_odd(out):
            body = as_row(entry.get("message")) or entry  # before there was usage, there was no envelope
            text = as_row(body.get("text"))
            role = as_text(text.get("role")).lower() or "tool"
            pieces = join_text(_text_pieces(role, text) if text else _results(body))
            if not pieces:
                continue
            if role == "system" and (folder := _FOLDER.search(pieces[0].text)):
                out.session.cwd = folder[1].strip()
            key = occurrences.key(content_digest(role, pieces))
            message = Message(
                key, role, time, pieces, counted=role != "system", ends_turn=is_final_answer(role, pieces)
            )
            if role == "assistant":
                message.model = as_text(text.get("model"))
            out.add(message)
            _spend(as_row(entry.get("usage")), message, out)


def _spend(usage: Row, message: Message, out: Transcript) -> None:
    counts = {name: first(as_row(count), "actual", "Actual", "approx", "Approx") for name, count in usage.items()}
    model = message.model or out.session.model
    out.spend(_COUNTERS.usage(counts, message.key, message.time, model, as_amount(usage.get("cost"))))


def _text_pieces(role: str, text: Row) -> list[Piece]:
    content = as_text(text.get("content"))
    if role == "system" or text.get("droppable"):
        return [Piece(Part.INJECTED, content)]
    if role == "user":
        return _prompt_pieces(content, as_row(text.get("raw_content")))
    thoughts = [Piece(Part.REASONING, as_text(each.get("text"))) for each in as_rows(text.get("reasoning_details"))]
    return [*thoughts, Piece(Part.MESSAGE, content), *map(_call, as_rows(text.get("tool_calls")))]


def _prompt_pieces(content: str, raw: Row) -> list[Piece]:
    """Return what the user typed, and as injected what Forge's template put around it."""
    if typed := as_text(raw.get("Text")):
        added = "" if content == typed else content.replace(typed, "", 1)
        return [Piece(Part.MESSAGE, typed), Piece(Part.INJECTED, added)]
    if command := as_row(raw.get("Command")):
        words = [f"/{as_text(command.get('name'))}", *map(as_text, command.get("parameters") or ())]
        return with_command(" ".join(words), [Piece(Part.INJECTED, content)])
    if content.startswith(_SUMMARY_OPENING):
        return [Piece(Part.SUMMARY, content)]
    return _PROMPT.split(content)


def _call(logged: Row) -> Piece:
    arguments = unwrap(logged.get("arguments"))
    if dig(arguments, "operation") == "replace" and dig(arguments, "search"):
        return renamed_call(logged.get("name"), arguments, logged.get("call_id"), _OLDER_PATCH_NAMES)
    call = tool_call(logged.get("name"), arguments, logged.get("call_id"))
    if call.tool == "followup":
        call.question = as_text(dig(arguments, "question"))
    return call


def _results(body: Row) -> list[Piece]:
    tool = as_row(body.get("tool"))
    if not tool:
        return []
    output = as_row(tool.get("output"))
    result = tool_result(list(map(_value_text, as_rows(output.get("values")))), tool.get("call_id"), tool.get("name"))
    failure = FAILED if output.get("is_error") else None
    if result.tool.endswith("shell"):
        judge(result, _COMMAND_ENDS, failure)
    else:
        result.outcome = failure or SUCCEEDED
    return [result]


def _value_text(value: Row) -> object:
    if pair := as_rows(value.get("pair")):  # for the model, and for the screen
        return _value_text(pair[0])
    return first(value, "text", "markdown") or dig(first(value, "aI", "ai"), "value")


_PLACES = ("$FORGE_CONFIG/.forge.db", "~/forge/.forge.db", "~/.forge/.forge.db")

AGENT = Agent(
    roots=(Root("forge-conversations", _PLACES, "sqlite", agent="forge"),),
    readers=(ForgeReader, OtherTablesReader),
)
