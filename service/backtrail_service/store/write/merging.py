"""Deciding what a new reading of a message does to its stored records. Nothing here touches the database.

A record that is unchanged keeps its row, and with it its change number. A changed one gets a new row.
A time that was only guessed, as from the file's last change, is corrected in place and is no news to watchers.
So are a call's facts and outcome, which a later line or a better reader can add.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, zip_longest
from operator import attrgetter
from typing import NamedTuple

from backtrail_service.records import Part
from backtrail_service.store.schema import ANY_STATUS, PART_CODES, Flag
from backtrail_service.store.write.batch import RecordRow

# The fields before this one say where a record lies, and the rest what it is.
_CONTENT = RecordRow._fields.index("size")
_FACT_FLAGS = Flag.COMMAND.value | Flag.MAY_MOVE.value | ANY_STATUS


class StoredRow(NamedTuple):
    id: int
    epoch: int
    """The reading from the start that last saw it."""
    replaces: int
    row: RecordRow

    @property
    def first_id(self) -> int:
        """The change number under which text first stood in its slot; 0 if it has no text."""
        if not self.row.part:
            return 0
        return self.replaces or self.id


class Kept(NamedTuple):
    id: int
    row: RecordRow


class Added(NamedTuple):
    replaces: int
    row: RecordRow


@dataclass
class MergePlan:
    places: int
    """The session's last place, once the plan is applied."""
    unchanged: list[Kept] = field(default_factory=list)
    retimed: list[Kept] = field(default_factory=list)
    annotated: list[Kept] = field(default_factory=list)
    """Those of the unchanged and the retimed that have other facts now."""
    reclassified: list[int] = field(default_factory=list)
    """Those of the annotated that turn out to run a command, or to be the output of a failure."""
    added: list[Added] = field(default_factory=list)
    replaced: list[int] = field(default_factory=list)
    """Rows that give way to one in `added`, of which watchers hear instead."""
    removed: list[int] = field(default_factory=list)


def plan_merge(
    stored: Mapping[int, Sequence[StoredRow]], read: Sequence[RecordRow], epoch: int, places: int
) -> MergePlan:
    """Compare the records that were read with the stored ones of the same keys, piece by piece."""
    plan = MergePlan(places)
    for key, group in groupby(read, attrgetter("key")):
        new_pieces = list(group)
        old_pieces = stored.get(key, ())
        if old_pieces and old_pieces[0].epoch == epoch:
            # The log repeats the message, which stays where it first stood.
            place = old_pieces[0].row.place
            line = old_pieces[0].row.line
        else:
            plan.places += 1
            place = plan.places
            line = new_pieces[0].line
        for old, new in zip_longest(old_pieces, new_pieces):
            if new is None:
                plan.removed.append(old.id)
            else:
                _plan_piece(plan, old, new._replace(place=place, line=line))
    return plan


def _plan_piece(plan: MergePlan, old: StoredRow | None, new: RecordRow) -> None:
    if old is None:
        plan.added.append(Added(0, new))
        return
    annotated = _with_facts_of(new, old.row)
    is_unchanged = annotated[_CONTENT:] == new[_CONTENT:]
    if is_unchanged or _differ_in_guess_alone(annotated, new):
        (plan.unchanged if is_unchanged else plan.retimed).append(Kept(old.id, new))
        if annotated != old.row:
            plan.annotated.append(Kept(old.id, new))
            telling_flag = Flag.FAILED if new.part == PART_CODES[Part.TOOL_RESULT] else Flag.COMMAND
            if new.flags & telling_flag and not old.row.flags & telling_flag:
                plan.reclassified.append(old.id)
    elif old.row.part and not new.part:
        # Watchers never hear of a record without text, so they must hear that the old one went.
        plan.removed.append(old.id)
        plan.added.append(Added(0, new))
    else:
        plan.replaced.append(old.id)
        plan.added.append(Added(old.first_id, new))


def _with_facts_of(new: RecordRow, old: RecordRow) -> RecordRow:
    flags = old.flags & ~_FACT_FLAGS | new.flags & _FACT_FLAGS
    return old._replace(flags=flags, exit_code=new.exit_code, facts=new.facts)


def _differ_in_guess_alone(old: RecordRow, new: RecordRow) -> bool:
    if not new.flags & Flag.TIME_GUESSED:
        return False
    return old._replace(time=new.time, instant=new.instant)[_CONTENT:] == new[_CONTENT:]
