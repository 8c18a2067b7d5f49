"""Warp's conversations. The terminal's history and a server's token lie beside them, and are not read."""

from collections import defaultdict
from typing import ClassVar

from backtrail_service.readers.agents.warp.tasks import Task
from backtrail_service.readers.base import DatabaseReader
from backtrail_service.readers.database import Database, among
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.closed_databases import ClosedDatabaseReader
from backtrail_service.readers.shapes.digests import Occurrences, content_digest, digest
from backtrail_service.readers.shapes.sql_times import utc_moment
from backtrail_service.readers.times import guessed
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_name, as_rows, as_text, dig, unwrap
from backtrail_service.records import Message, Part, Piece

_TASK_COLUMNS = ("conversation_id", "task", "last_modified_at")
_QUERY_COLUMNS = ("conversation_id", "start_ts", "working_directory", "model_id")


class WarpReader(DatabaseReader):
    agent = "warp"
    session_columns: ClassVar = {"agent_tasks": ("conversation_id",), "ai_queries": ("conversation_id",)}

    @classmethod
    async def claims(cls, db: Database) -> bool:
        return await db.has("agent_tasks", *_TASK_COLUMNS) or await db.has("ai_queries", "input", *_QUERY_COLUMNS)

    async def read(self, db: Database, log: Log) -> None:
        task_columns = "conversation_id, last_modified_at, length(task) AS size"
        tasks = await _by_conversation(db, "agent_tasks", task_columns, log.touched)
        queries = await _by_conversation(db, "ai_queries", ", ".join(_QUERY_COLUMNS), log.touched)
        log.may_be_empty = not tasks  # many use only the terminal
        for name in dict.fromkeys((*queries, *tasks)):
            fingerprint = digest(tasks[name], queries[name])
            if log.is_current(name, fingerprint):
                continue
            parsed = await _parsed_tasks(db, tasks[name], log)
            messages = [message for task in parsed for message in task.messages]
            if not any(map(_is_prompt, messages)):
                messages = [*await _prompts(db, queries[name]), *messages]
            if not messages:
                continue
            is_damaged = len(parsed) < len(tasks[name])
            # Without a fingerprint, the damage is reported each time.
            with log.transcript(name, "" if is_damaged else fingerprint) as out:
                # Warp drops old tasks and keeps their prompts. The replies that were read of them must stay.
                out.restarts = bool(parsed) and not is_damaged
                _describe(parsed, queries[name], out)
                _add(messages, out)


class OtherTablesReader(ClosedDatabaseReader):
    agent = "warp"
    files = ("warp.sqlite",)

    @classmethod
    def is_in_place(cls, log: Log) -> bool:
        return True


async def _by_conversation(db: Database, table: str, columns: str, only: set[str] | None) -> dict[str, list[Row]]:
    """Return the small columns of a table's rows. Older releases lack one of the tables."""
    grouped: dict[str, list[Row]] = defaultdict(list)
    if await db.has(table):
        async for row in db.paged(columns, table, *among("conversation_id", only)):
            grouped[as_name(row["conversation_id"])].append(row)
    return grouped


async def _parsed_tasks(db: Database, listed: list[Row], log: Log) -> list[Task]:
    tasks = []
    for row in listed:
        query = "SELECT CAST(task AS BLOB) AS task FROM agent_tasks WHERE rowid = ?"
        for stored in await db.rows(query, row["page_key"]):
            try:
                tasks.append(Task(stored["task"] or b"", guessed(utc_moment(row["last_modified_at"]))))
            except (ValueError, RecursionError):
                log.invalid += 1
                log.report("has a task that is damaged, or in a form that is not known")
    return tasks


async def _prompts(db: Database, listed: list[Row]) -> list[Message]:
    prompts: list[Message] = []
    for row in listed:
        for stored in await db.rows("SELECT input FROM ai_queries WHERE rowid = ?", row["page_key"]):
            texts = (dig(each, "Query", "text") or each.get("query") for each in as_rows(unwrap(stored["input"])))
            time = utc_moment(row["start_ts"])
            prompts += (Message("", "user", time, [Piece(Part.MESSAGE, text)]) for text in map(as_text, texts) if text)
    return prompts


def _describe(tasks: list[Task], queries: list[Row], out: Transcript) -> None:
    session = out.session
    session.native_id = session.name
    session.title = next((task.description for task in tasks if task.is_root), "")
    session.cwd = next(filter(None, (as_text(row["working_directory"]) for row in queries)), "")
    models = (as_text(row["model_id"]) for row in reversed(queries))
    session.model = next((model for model in models if model and not model.startswith("auto")), "")


def _add(messages: list[Message], out: Transcript) -> None:
    occurrences = Occurrences()
    for message in sorted(messages, key=lambda message: message.time.instant):
        if _is_prompt(message) or not message.key:  # so that a prompt has one key, whichever table it comes from
            message.key = occurrences.key(content_digest(message.role, message.pieces))
        out.add(message)


def _is_prompt(message: Message) -> bool:
    return message.role == "user"
