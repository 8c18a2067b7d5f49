"""The course of a session, read without its text."""

from collections.abc import Iterator
from typing import NamedTuple

from backtrail_service.records import Part
from backtrail_service.store.schema import PART_CODES, Connection, Flag
from backtrail_service.store.selection import Selection, listed

_MESSAGE = PART_CODES[Part.MESSAGE]
_ACTIVE_PARTS = listed(PART_CODES[part] for part in (Part.MESSAGE, Part.TOOL_CALL, Part.TOOL_RESULT, Part.REASONING))


class Step(NamedTuple):
    """A record in which the user or the agent did something."""

    id: int
    asks: bool
    answers: bool
    ends_turn: bool
    tool: str
    """Set for a call."""
    files: str
    edits: bool
    number: int
    digest: int
    time: str
    instant: int


def steps(db: Connection, selection: Selection, session: int, backwards: bool = False) -> Iterator[Step]:
    order = "r.place DESC, r.piece DESC" if backwards else "r.place, r.piece"
    query = f"""
        SELECT r.id, part = {_MESSAGE} AND role = 'user', part = {_MESSAGE} AND role = 'assistant',
               flags & {Flag.ENDS_TURN:d} > 0, iif(part = {PART_CODES[Part.TOOL_CALL]}, tool, ''), files,
               flags & {Flag.EDITS:d} > 0, iif(number < 0, place, number), digest, time, instant
        FROM records r WHERE session = {session:d} AND (part IN {_ACTIVE_PARTS} OR flags & {Flag.ENDS_TURN:d})
          AND {selection.of_usage} ORDER BY {order}"""
    return map(Step._make, db.execute(query, selection.parameters))


def marks_turns(db: Connection, session: int) -> bool:
    query = f"SELECT 1 FROM records WHERE session = ? AND flags & {Flag.ENDS_TURN:d} LIMIT 1"
    return bool(db.execute(query, (session,)).fetchone())
