"""Atlassian's Rovo Dev: a folder for each session, with the messages of Pydantic AI in one document."""

import glob
import os
import re
from collections.abc import Iterator

from backtrail_service.readers.base import Agent, DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.places import settings_text
from backtrail_service.readers.shapes.blocks import content_pieces, join_text
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.digests import Occurrences, content_digest
from backtrail_service.readers.shapes.odd_rows import object_rows, skip_if_odd
from backtrail_service.readers.shapes.outcomes import FAILED
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.values import Row, as_row, as_rows, as_text, dig
from backtrail_service.records import Message, Part, Piece, SessionFacts, Time, Usage
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.model import Layout, Root

_TEXT_PARTS = {
    "user-prompt": Part.MESSAGE,
    "text": Part.MESSAGE,
    "thinking": Part.REASONING,
    "system-prompt": Part.INJECTED,
    "retry-prompt": Part.INJECTED,
}
# Of the YAML settings only this one value is wanted.
_FOLDER_SETTING = re.compile(r"""^ +persistenceDir: *["']?([^"'#\s][^"'#\n]*)""", re.MULTILINE)
_COUNTERS = Counters(
    "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", sent_includes_cache=True
)


class RovoReader(DocumentReader):
    agent = "rovo"
    files = ("session_context.json",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        return isinstance(dig(log.json, "message_history"), list)

    def read(self, log: Log) -> None:
        out = log.transcript()
        _describe(log, out.session)
        log.may_be_empty = not log.json["message_history"]
        occurrences = Occurrences()
        time = log.modified
        for position, row in enumerate(object_rows(log.json["message_history"], out), 1):
            with skip_if_odd(out):
                role = {"request": "user", "response": "assistant"}[row["kind"]]
                parts = as_rows(row.get("parts"))
                pieces = join_text([piece for part in parts for piece in _pieces(part)])
                written = next(filter(None, (each.get("timestamp") for each in (row, *parts))), None)
                time = moment(written) if written else guessed(time)
                key = occurrences.key(content_digest(role, pieces))  # pruning moves the positions
                model = as_text(row.get("model_name"))
                out.add(Message(key, role, time, pieces, position, model, ends_turn=is_final_answer(role, pieces)))
                out.spend(_usage(as_row(row.get("usage")), key, time, model))


def _describe(log: Log, session: SessionFacts) -> None:
    metadata = as_row(log.json_beside("metadata.json"))
    session.name = os.path.basename(log.folder)
    session.native_id = as_text(log.json.get("id")) or session.name
    session.title = as_text(metadata.get("title"))
    session.cwd = as_text(log.json.get("workspace_path") or metadata.get("workspace_path"))
    if log.json.get("is_subagent"):
        session.relation = "subagent"
    else:
        session.resume = ["acli", "rovodev", "run", "--restore", session.native_id]


def _pieces(part: Row) -> list[Piece]:
    kind = as_text(part.get("part_kind"))
    tool = part.get("tool_name")
    if kind == "tool-call":
        return [tool_call(tool, part.get("args"), part.get("tool_call_id"))]
    if kind == "tool-return":
        return [tool_result(part.get("content"), part.get("tool_call_id"), tool)]
    if kind == "retry-prompt" and tool:  # it stands for the result of a call that failed
        return [tool_result(part.get("content"), part.get("tool_call_id"), tool, FAILED)]
    return content_pieces(part.get("content"), _TEXT_PARTS[kind]) if kind in _TEXT_PARTS else []


def _usage(counts: Row, key: str, time: Time, model: str) -> Usage:
    """Return a request's usage. The library's first releases had other names, and kept the cache in `details`."""
    former = {
        "input_tokens": counts.get("request_tokens"),
        "output_tokens": counts.get("response_tokens"),
        "cache_read_tokens": dig(counts, "details", "cache_read_input_tokens"),
        "cache_write_tokens": dig(counts, "details", "cache_creation_input_tokens"),
    }
    return _COUNTERS.usage(former | counts, key, time, model)


def _configured_sessions(caller: Caller) -> Iterator[str]:
    if found := _FOLDER_SETTING.search(settings_text(caller.absolute("~/.rovodev/config.yml"))):
        yield glob.escape(caller.absolute(found[1].strip()))


AGENT = Agent(
    roots=(
        Root(
            "rovo-sessions",
            ("~/.rovodev/sessions",),
            "json",
            Layout(("*/session_context.json",)),
            agent="rovo",
            more_places=_configured_sessions,
        ),
    ),
    readers=(RovoReader,),
)
