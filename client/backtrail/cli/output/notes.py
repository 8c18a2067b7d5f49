"""What a command says on stderr after its answer, so that the answer does not mislead."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING

from backtrail.cli.output.follow_ups import follow_up
from backtrail.cli.output.terminal import remark
from backtrail.display import local_time
from backtrail.display.text import counted, short_path
from backtrail.meaning_notes import meaning_note
from backtrail.times import relative_day

if TYPE_CHECKING:
    from backtrail.v1.common_pb2 import Coverage
    from backtrail.v1.models_pb2 import MeaningUse

_LISTED_PROBLEMS = 3


def print_notes(coverage: Coverage, arguments: Namespace) -> None:
    """Say what the answer does not cover, and which settings had no effect on it."""
    report_gaps(coverage)
    print_warnings(coverage.warnings)
    date = getattr(arguments, "date", None)
    if date and not (arguments.json or local_time.is_utc() or relative_day(date)):
        remark("note: --date goes by the time as logged, mostly UTC; --since and --until go by local time")


def report_gaps(coverage: Coverage) -> None:
    """Say on stderr what the answer does not cover."""
    if coverage.HasField("unread"):
        logs = counted(coverage.unread.files, "log")
        newest = local_time.minute(coverage.unread.newest.ToJsonString())
        remark(f"note: still reading {logs} from before {newest}, too old to change this answer")
    for quiet in coverage.quiet[:_LISTED_PROBLEMS]:
        since = local_time.minute(quiet.since.ToJsonString())
        remark(f"note: the hub has not heard from {quiet.machine} since {since}, so its later work is missing")
    if coverage.quiet_count > _LISTED_PROBLEMS:
        remark(f"note: {counted(coverage.quiet_count - _LISTED_PROBLEMS, 'more machine')} went quiet before that")
    for skipped in coverage.skipped[:_LISTED_PROBLEMS]:
        place = f"on {skipped.machine}, {skipped.path}" if skipped.machine else short_path(skipped.path)
        remark(f"note: {place} {skipped.reason}")
    if coverage.skipped_count > _LISTED_PROBLEMS:
        remark(f"note: {coverage.skipped_count - _LISTED_PROBLEMS} more were not read whole; --json lists them")
    if coverage.bad_lines:
        remark(
            f"note: {counted(coverage.bad_lines, 'line')} could not be read; `{follow_up('scan --json')}` says where"
        )
    if coverage.cut_records:
        remark(f"note: the middle was left out of {counted(coverage.cut_records, 'record')} over 8 MiB")


def print_meaning_note(use: MeaningUse, what: str) -> None:
    if note := meaning_note(use, what):
        remark(f"note: {note}")


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        remark(f"warning: in the config, {warning}")
