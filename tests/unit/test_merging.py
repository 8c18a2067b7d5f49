import pytest

from backtrail_service.store.schema import Flag
from backtrail_service.store.write.batch import RecordRow
from backtrail_service.store.write.merging import StoredRow, plan_merge

EPOCH = 2
ROW = RecordRow(7, 0, 1, 10, 1, 0, 5, 111, 1, "user", "2026-03-01", 1000, 0, -1, "", "", "", "", "")
GUESSED = ROW._replace(flags=Flag.TIME_GUESSED)


def outcome(old_rows, new_rows):
    stored = {7: [StoredRow(number, EPOCH, 0, row) for number, row in enumerate(old_rows, start=50)]}
    plan = plan_merge(stored, new_rows, EPOCH, places=3)
    lists = {
        "unchanged": [kept.id for kept in plan.unchanged],
        "retimed": [kept.id for kept in plan.retimed],
        "added in place of": [added.replaces for added in plan.added],
        "replaced": plan.replaced,
        "removed": plan.removed,
    }
    return {name: ids for name, ids in lists.items() if ids}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([], [ROW], {"added in place of": [0]}),
        ([ROW], [ROW._replace(block=4, line=99)], {"unchanged": [50]}),
        ([ROW], [ROW._replace(digest=222)], {"added in place of": [50], "replaced": [50]}),
        ([ROW], [ROW._replace(instant=2000)], {"added in place of": [50], "replaced": [50]}),
        ([GUESSED], [GUESSED._replace(instant=2000)], {"retimed": [50]}),
        ([ROW, ROW._replace(piece=1)], [ROW], {"unchanged": [50], "removed": [51]}),
        ([ROW], [ROW._replace(part=0)], {"added in place of": [0], "removed": [50]}),
        ([ROW._replace(part=0)], [ROW], {"added in place of": [0], "replaced": [50]}),
    ],
    ids=["new", "moved", "edited", "redated", "guessed anew", "shorter", "emptied", "filled"],
)
def test_a_reading_changes_only_the_stored_records_that_differ(old, new, expected):
    assert outcome(old, new) == expected


@pytest.mark.parametrize(("epoch", "place"), [(EPOCH, 1), (EPOCH - 1, 4)])
def test_a_message_keeps_its_place_only_within_one_reading(epoch, place):
    plan = plan_merge({7: [StoredRow(50, epoch, 0, ROW)]}, [ROW], EPOCH, places=3)
    assert plan.unchanged[0].row.place == place
