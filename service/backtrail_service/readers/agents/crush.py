"""Crush: a database in each project, and a list of those projects in its own data folder."""

import glob
import os
from collections import defaultdict
from collections.abc import Iterator
from typing import ClassVar

from backtrail_service.facts import Outcome, State
from backtrail_service.readers.base import Agent, DatabaseReader
from backtrail_service.readers.database import Database
from backtrail_service.readers.log import Log
from backtrail_service.readers.places import project_folders, settings_text
from backtrail_service.readers.shapes.blocks import join_text
from backtrail_service.readers.shapes.digests import digest
from backtrail_service.readers.shapes.fingerprints import session_fingerprints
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
from backtrail_service.readers.shapes.renamed_arguments import renamed_call
from backtrail_service.readers.shapes.tools import flatten, tool_result
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_amount, as_name, as_row, as_rows, as_text, dig, parse, unwrap
from backtrail_service.records import Message, Part, Piece, SessionFacts, Usage
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.model import Root

_PROJECT_FOLDER = ".crush"
_DATABASE = "crush.db"
_OWN_FOLDERS = (
    "$CRUSH_GLOBAL_DATA",
    "$XDG_DATA_HOME/crush",
    "~/.local/share/crush",
    "$LOCALAPPDATA/crush",
    "~/AppData/Local/crush",
)
_TITLE_REQUEST = "title-"
_UNTITLED = ("New Session", "Untitled Session")
_USUAL_NAMES = {"working_dir": "cwd"}
_TURN_ENDS = ("end_turn", "max_tokens", "permission_denied")
_CUT_SHORT = {"canceled": State.INTERRUPTED, "error": State.ERROR, "content_filter": State.ERROR}
_ERRORS = (
    opening("User denied permission|Permission denied$", DECLINED),
    opening("Tool execution canceled by user|Error: user cancelled", INTERRUPTED),
)
_FOLDER_NOTE = r"\s*<cwd>.*</cwd>"
# A command that fails is no error. One that goes on in the background has none of these ends.
_COMMAND_ENDS = (
    closing(rf"\nExit code {EXIT_CODE}(?:{_FOLDER_NOTE})?"),
    closing(rf"\nCommand was aborted before completion(?:{_FOLDER_NOTE})?", INTERRUPTED),
    closing("</cwd>", Outcome.of_exit(0)),
    opening("no output$", Outcome.of_exit(0)),
)


class CrushReader(DatabaseReader):
    agent = "crush"
    marks_turn_ends = True
    session_columns: ClassVar = {"sessions": ("id", "parent_session_id"), "messages": ("session_id",)}

    @classmethod
    async def claims(cls, db: Database) -> bool:
        has_sessions = await db.has("sessions", "id", "parent_session_id", "title", "cost", "created_at")
        return has_sessions and await db.has("messages", "id", "session_id", "role", "parts", "created_at")

    async def read(self, db: Database, log: Log) -> None:
        listed = await db.rows("SELECT id, parent_session_id, title, cost, created_at FROM sessions")
        sessions = [row for row in listed if not as_name(row["id"]).startswith(_TITLE_REQUEST)]
        contents = await session_fingerprints(db, "messages", log.touched)
        log.may_be_empty = not contents  # the file is made when Crush first starts in a project
        children_cost: dict[object, float] = defaultdict(float)
        for row in sessions:
            children_cost[row["parent_session_id"]] += as_amount(row["cost"])
        for row in sessions:
            name = as_name(row["id"])
            own_cost = max(as_amount(row["cost"]) - children_cost[row["id"]], 0.0)
            fingerprint = digest(row, own_cost, contents.get(row["id"]))
            if row["id"] not in contents or log.is_current(name, fingerprint):
                continue
            with log.transcript(name, fingerprint) as out:
                _describe(row, log, out.session)
                async for message in db.paged("*", "messages", "session_id = ?", (row["id"],)):
                    with skip_if_odd(out):
                        _read_message(message, out)
                # Its columns of tokens hold only the last request's, so they are left out.
                out.spend(Usage("session", guessed(out.session.started), out.session.model, cost=own_cost))


def _describe(row: Row, log: Log, session: SessionFacts) -> None:
    session.native_id = session.name
    session.title = "" if row["title"] in _UNTITLED else as_text(row["title"])
    session.started = moment(row["created_at"])
    session.parent = as_name(row["parent_session_id"])
    project, folder = os.path.split(log.folder)
    if folder == _PROJECT_FOLDER:
        session.cwd = project
    if session.parent:
        session.relation = "subagent"
    else:
        session.resume = ["crush", "--session", session.name]


def _read_message(row: Row, out: Transcript) -> None:
    role = as_text(row["role"])
    text_part = Part.INJECTED if role == "system" else Part.MESSAGE
    if row.get("is_summary_message"):
        text_part = Part.SUMMARY
    pieces: list[Piece] = []
    finish: Row = {}
    for part in as_rows(parse(row["parts"])):
        data = as_row(part.get("data"))
        if part.get("type") == "finish":
            finish = data
        else:
            pieces += _pieces(part.get("type"), data, text_part)
    message = Message(as_name(row["id"]), role, moment(row["created_at"]), join_text(pieces))
    message.counted = bool(message.pieces) and text_part is not Part.SUMMARY
    if role == "assistant":
        message.model = as_text(row.get("model"))
        _note_finish(finish, message)
    if message.pieces or message.ends_turn:
        out.add(message)


def _note_finish(finish: Row, reply: Message) -> None:
    reason = as_text(finish.get("reason"))
    reply.state = _CUT_SHORT.get(reason)
    reply.ends_turn = reason in _TURN_ENDS or reason in _CUT_SHORT
    if reply.state is State.ERROR:
        reply.state_detail = ": ".join(filter(None, (as_text(finish.get("message")), as_text(finish.get("details")))))


def _pieces(kind: object, data: Row, text_part: Part) -> list[Piece]:
    if kind == "text":
        said = Piece(Part.INJECTED if data.get("hidden") else text_part, as_text(data.get("text")))
        return [said, Piece(Part.INJECTED, as_text(data.get("context")))]
    if kind == "reasoning":
        return [Piece(Part.REASONING, as_text(data.get("thinking")))]
    if kind == "tool_call":
        return [renamed_call(data.get("name"), data.get("input"), data.get("id"), _USUAL_NAMES)]
    if kind == "tool_result":
        return [_result(data)]
    if kind == "shell_command":  # the user ran it, with `!`
        return [Piece(Part.INJECTED, flatten(data))]
    return []


def _result(data: Row) -> Piece:
    result = tool_result(data.get("content"), data.get("tool_call_id"), data.get("name"))
    if data.get("is_error"):
        judge(result, _ERRORS, otherwise=FAILED)
    elif result.tool == "bash":
        judge(result, _COMMAND_ENDS)
    elif result.tool:
        result.outcome = SUCCEEDED
    return result


def _project_databases(caller: Caller) -> Iterator[str]:
    """Yield the place of the database in the caller's project, and in each project that Crush has listed."""
    for folder in project_folders(caller):
        yield os.path.join(folder, _PROJECT_FOLDER, _DATABASE)
    for place in dict.fromkeys(filter(None, map(caller.expand, _OWN_FOLDERS))):
        for listing in glob.glob(os.path.join(place, "projects.json")):
            for project in as_rows(dig(unwrap(settings_text(listing)), "projects")):
                folder = caller.absolute(
                    as_text(project.get("data_dir")) or _PROJECT_FOLDER, as_text(project.get("path"))
                )
                yield os.path.join(glob.escape(folder), _DATABASE)


AGENT = Agent(
    roots=(Root("crush-projects", ("~/.crush/crush.db",), "sqlite", agent="crush", more_places=_project_databases),),
    readers=(CrushReader,),
)
