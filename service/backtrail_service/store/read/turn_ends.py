"""What led up to the end of a turn. Some agents log that apart from their last words."""

from typing import NamedTuple

from backtrail_service.records import Part
from backtrail_service.store.schema import PART_CODES, Connection, Flag
from backtrail_service.store.selection import listed

_MESSAGE = PART_CODES[Part.MESSAGE]
_STEPS = listed(PART_CODES[part] for part in (Part.MESSAGE, Part.TOOL_CALL, Part.REASONING))


class TurnEnd(NamedTuple):
    is_repeat: bool
    """It is no step of its own, and the turn had ended already."""
    answer: int = 0
    """The row id of the last thing that the assistant said in the turn; 0 if it said nothing."""


def turn_end_at(db: Connection, row_id: int) -> TurnEnd:
    """Look back from a record that ends a turn."""
    query = f"SELECT session, place, part IN {_STEPS} AND role != 'system' FROM records WHERE id = ?"
    session, place, is_step = db.execute(query, (row_id,)).fetchone()
    # By row id, since places have no index, and the turn's records were written a moment before.
    rows = db.execute(
        f"""SELECT id, iif(part = {_MESSAGE}, role, ''), flags & {Flag.ENDS_TURN:d} FROM records NOT INDEXED
            WHERE id BETWEEN (SELECT min(+id) FROM records WHERE session = :session) AND :id
              AND session = :session AND place <= :place AND (part IN {_STEPS} OR flags & {Flag.ENDS_TURN:d})
            ORDER BY id DESC""",
        {"id": row_id, "session": session, "place": place},
    )
    for steps_back, (found, speaker, ends_turn) in enumerate(rows):
        if steps_back and ends_turn:
            return TurnEnd(is_repeat=steps_back == 1 and not is_step)
        if speaker == "assistant":
            return TurnEnd(is_repeat=False, answer=found)
        if speaker == "user":
            break
    return TurnEnd(is_repeat=False)
