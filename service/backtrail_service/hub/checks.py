"""Refusing a malformed push, so that an engine can trust what it is given."""

from collections.abc import Sequence

from backtrail_service.deltas import PushedSource, SessionDelta, SourceReport
from backtrail_service.errors import InvalidArgumentError
from backtrail_service.records import FORMATS, KINDS

_LONGEST_KEY = 256


def check_key(key: str) -> None:
    _require(
        0 < len(key.encode()) <= _LONGEST_KEY and key.isprintable(),
        f"a session's key must be 1 to {_LONGEST_KEY} bytes of printable text",
    )


def check_delta(delta: SessionDelta) -> None:
    check_key(delta.key)
    _require(delta.base >= 0 and delta.revision > 0, "a revision must be above 0")
    _check_source(delta.head.source)


def check_report(reports: Sequence[SourceReport]) -> None:
    for report in reports:
        _check_source(report.source)


def _check_source(source: PushedSource) -> None:
    _require(source.kind in KINDS, "a source's kind is unknown")
    _require(source.format in FORMATS, "a source's format is unknown")


def _require(holds: bool, complaint: str) -> None:
    if not holds:
        raise InvalidArgumentError(f"the hub refuses this push: {complaint}", "BAD_PUSH")
