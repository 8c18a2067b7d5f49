"""The course of a session, read without its text."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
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


@dataclass
class Ending:
    """How a session ends so far. Records go by their numbers, and 0 is none."""

    asked: int = 0
    answered: int = 0
    last: int = 0
    last_instant: int = 0
    last_ends_turn: bool = False
    marks_turns: bool = False


def steps(db: Connection, selection: Selection, session: int) -> Iterator[Step]:
    query = f"""
        SELECT r.id, part = {_MESSAGE} AND role = 'user', part = {_MESSAGE} AND role = 'assistant',
               flags & {Flag.ENDS_TURN:d} > 0, iif(part = {PART_CODES[Part.TOOL_CALL]}, tool, ''), files,
               flags & {Flag.EDITS:d} > 0, iif(number < 0, place, number), digest, time, instant
        FROM records r WHERE session = {session:d} AND (part IN {_ACTIVE_PARTS} OR flags & {Flag.ENDS_TURN:d})
          AND {selection.of_usage} ORDER BY r.place, r.piece"""
    return map(Step._make, db.execute(query, selection.parameters))


def endings(db: Connection, sessions: Iterable[int]) -> dict[int, Ending]:
    """Return the ending of each of these sessions that has a step, with the history that it inherited."""
    ends_turn = f"flags & {Flag.ENDS_TURN:d}"
    # The last question, answer and other step of each. SQLite takes plain columns from the row with the maximum.
    query = f"""
        SELECT session, iif(part = {_MESSAGE}, role, '') AS speaker, id, instant, {ends_turn}, sum({ends_turn}),
               max((place << 32) + piece) AS position
        FROM records WHERE session IN {listed(sessions)} AND (part IN {_ACTIVE_PARTS} OR {ends_turn})
        GROUP BY session, speaker ORDER BY position"""
    found: dict[int, Ending] = {}
    for session, speaker, record, instant, is_end_of_turn, ends_of_turns, _ in db.execute(query):
        ending = found.setdefault(session, Ending())
        ending.last = record
        ending.last_instant = instant
        ending.last_ends_turn = bool(is_end_of_turn)
        if ends_of_turns:
            ending.marks_turns = True
        if speaker == "user":
            ending.asked = record
        elif speaker == "assistant":
            ending.answered = record
    return found


def last_instants(db: Connection, sessions: Iterable[int], not_after: int) -> dict[int, int]:
    """Return the time of each session's latest record, leaving out those with no time or one after `not_after`."""
    query = f"""SELECT session, max(instant) FROM records
                WHERE session IN {listed(sessions)} AND instant != 0 AND instant <= ? GROUP BY session"""
    return dict(db.execute(query, (not_after,)))
