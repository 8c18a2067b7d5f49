"""The course of a session, read without its text."""

from collections.abc import Iterable

from backtrail_service.records import Part
from backtrail_service.results import Ending, Prompt, RecordId, Step
from backtrail_service.store.schema import PART_CODES, Connection, Flag
from backtrail_service.store.selection import Selection, listed

_MESSAGE = PART_CODES[Part.MESSAGE]
_ACTIVE_PARTS = listed(PART_CODES[part] for part in (Part.MESSAGE, Part.TOOL_CALL, Part.TOOL_RESULT, Part.REASONING))


def steps(db: Connection, selection: Selection, session: int) -> list[Step]:
    query = f"""
        SELECT key, piece, part = {_MESSAGE} AND role = 'user', part = {_MESSAGE} AND role = 'assistant',
               flags & {Flag.ENDS_TURN:d} > 0, iif(part = {PART_CODES[Part.TOOL_CALL]}, tool, ''), files,
               flags & {Flag.EDITS:d} > 0, iif(number < 0, place, number), digest, time, instant
        FROM records r WHERE session = {session:d} AND (part IN {_ACTIVE_PARTS} OR flags & {Flag.ENDS_TURN:d})
          AND {selection.of_usage} ORDER BY r.place, r.piece"""
    rows = db.execute(query, selection.parameters)
    return [Step(RecordId(session, key, piece), *rest) for key, piece, *rest in rows]


def endings(db: Connection, sessions: Iterable[int]) -> dict[int, Ending]:
    ends_turn = f"flags & {Flag.ENDS_TURN:d}"
    # The last question, answer and other step of each. SQLite takes plain columns from the row with the maximum.
    query = f"""
        SELECT session, iif(part = {_MESSAGE}, role, '') AS speaker, key, piece, instant, {ends_turn}, sum({ends_turn}),
               max((place << 32) + piece) AS position
        FROM records WHERE session IN {listed(sessions)} AND (part IN {_ACTIVE_PARTS} OR {ends_turn})
        GROUP BY session, speaker ORDER BY position"""
    found: dict[int, Ending] = {}
    for session, speaker, key, piece, instant, is_end_of_turn, ends_of_turns, _ in db.execute(query):
        record = RecordId(session, key, piece)
        ending = found.setdefault(session, Ending())
        ending.last = record
        ending.last_instant = instant
        ending.last_ends_turn = bool(is_end_of_turn)
        if ends_of_turns:
            ending.marks_turns = True
        if speaker == "user":
            ending.asked = record
            ending.is_answered = False
        elif speaker == "assistant":
            ending.answered = record
            ending.is_answered = True
    return found


def prompts(db: Connection, sessions: Iterable[int]) -> list[Prompt]:
    query = f"""SELECT session, key, piece, place FROM records INDEXED BY records_prompts
                WHERE session IN {listed(sessions)} AND part = {_MESSAGE} AND role = 'user'
                ORDER BY session, place, piece"""
    return [Prompt(RecordId(session, key, piece), place) for session, key, piece, place in db.execute(query)]


def last_instants(db: Connection, sessions: Iterable[int], not_after: int) -> dict[int, int]:
    query = f"""SELECT session, max(instant) FROM records
                WHERE session IN {listed(sessions)} AND instant != 0 AND instant <= ? GROUP BY session"""
    return dict(db.execute(query, (not_after,)))
