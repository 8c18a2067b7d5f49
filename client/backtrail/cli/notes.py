"""What a command says on stderr after its answer, so that the answer does not mislead."""

from argparse import Namespace
from collections.abc import Iterable

from backtrail.cli import local_time
from backtrail.cli.connection import report_gaps
from backtrail.cli.terminal import remark
from backtrail.times import relative_day
from backtrail.v1.common_pb2 import Coverage


def print_notes(coverage: Coverage, arguments: Namespace) -> None:
    """Say what the answer does not cover, and which settings had no effect on it."""
    report_gaps(coverage)
    print_warnings(coverage.warnings)
    date = getattr(arguments, "date", None)
    if date and not (arguments.json or local_time.is_utc() or relative_day(date)):
        remark("note: --date goes by the time as logged, mostly UTC; --since and --until go by local time")


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        remark(f"warning: in the config, {warning}")
