"""Refusing a malformed push, so that one machine cannot spoil an engine, or the answers that others get.

A refused session never arrives, so the limits lie well above what a machine stores, which masking can lengthen.
"""

from collections.abc import Sequence

from backtrail_service.deltas import PushedRecord, PushedSource, PushedUsage, SessionDelta, SessionHead, SourceReport
from backtrail_service.errors import InvalidArgumentError
from backtrail_service.records import FORMATS, KINDS, Problem, Time

_MOST_DELTAS = 20_000
_MOST_RECORDS = 200_000
_MOST_SOURCES = 50_000
_KEPT_PROBLEMS = 200
_LONGEST_KEY = 256
_LONGEST_NAME = 8000
"""In characters. At four bytes each, that is within what OpenSearch takes as a keyword."""
_LONGEST_FILES = 64_000
_MOST_META = 64
_PLACES = range(1 << 31)
_TOKENS = range(-(1 << 44), 1 << 44)
_NANODOLLARS = range(-(1 << 50), 1 << 50)
_INSTANTS = range(-62_104_147_200_000, 253_370_851_200_000)
"""The years 2 to 9998, in any time zone."""


def check_counts(deltas: int, records: int, sources: int) -> None:
    """Check the size of a request. Call it before its parts are made into objects, which take far more memory."""
    _require(deltas <= _MOST_DELTAS, f"a request may hold {_MOST_DELTAS:,} deltas")
    _require(records <= _MOST_RECORDS, f"a request may hold {_MOST_RECORDS:,} records, model requests and events")
    _require(sources <= _MOST_SOURCES, f"a report may hold {_MOST_SOURCES:,} sources")


def check_key(key: str) -> None:
    is_short = 0 < len(key.encode()) <= _LONGEST_KEY
    _require(is_short and key.isprintable(), f"a session's key must be 1 to {_LONGEST_KEY} bytes of printable text")


def check_delta(delta: SessionDelta) -> None:
    check_key(delta.key)
    try:
        _check_contents(delta)
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"{error} (session {delta.key})", error.reason, {"key": delta.key}) from None


def checked_report(reports: Sequence[SourceReport]) -> tuple[SourceReport, ...]:
    """Return a report with only its first problems, since a hub keeps every machine's in memory."""
    checked = []
    room = _KEPT_PROBLEMS
    for report in reports:
        _check_source(report.source)
        _require(report.files >= 0 and report.bad_lines >= 0, "a count is negative")
        kept = [Problem(path[:_LONGEST_NAME], reason[:_LONGEST_NAME]) for path, reason in report.problems[:room]]
        room -= len(kept)
        if left_out := len(report.problems) - len(kept):
            kept.append(Problem(report.source.path, f"holds {left_out:,} more files that were not read whole"))
        checked.append(report._replace(problems=tuple(kept)))
    return tuple(checked)


def _check_contents(delta: SessionDelta) -> None:
    _require(delta.base >= 0 and delta.revision > 0, "a revision must be above 0")
    _check_head(delta.head)
    for record in delta.records:
        _check_record(record)
    slots = {(record.key, record.piece) for record in delta.records}
    _require(len(slots) == len(delta.records), "a record comes twice in one delta")
    for usage in delta.usage:
        _check_usage(usage)
    _require(len({usage.key for usage in delta.usage}) == len(delta.usage), "a model request comes twice in one delta")
    for transition in delta.transitions:
        _check_time(transition.time)
        _check_names(transition.detail)
    for clash in delta.clashes:
        check_key(clash.other_session)
        _check_names(clash.path)


def _check_head(head: SessionHead) -> None:
    _check_source(head.source)
    _check_time(head.started)
    _check_names(head.name, head.native_id, head.agent, head.alias, head.title, head.cwd, head.branch, head.model)
    _check_names(head.parent, head.relation, head.resume, head.path, head.state_detail, *head.project)
    _require(head.size >= 0 and head.invalid >= 0, "a count is negative")
    if head.remnant_of:
        check_key(head.remnant_of)


def _check_record(record: PushedRecord) -> None:
    _require(min(record.piece, record.place, record.header) >= 0, "a record's position is negative")
    _require(record.line in _PLACES, "a record's line is out of range")
    _check_time(record.time)
    _check_names(record.role, record.tool, record.call_id, record.model)
    _require(len(record.files) <= _LONGEST_FILES, "a call names too many files")
    if record.meta:
        _require(len(record.meta) <= _MOST_META, "a record has too many meta keys")
        _check_names(*record.meta, *record.meta.values())


def _check_usage(usage: PushedUsage) -> None:
    _check_time(usage.time)
    _check_names(usage.model, usage.provider, usage.service_tier)
    counts = (usage.tokens_in, usage.tokens_out, usage.cache_read, usage.cache_write, usage.cache_write_1h)
    _require(min(counts) in _TOKENS and max(counts) in _TOKENS, "a count of tokens is out of range")
    _require(usage.cost in _NANODOLLARS, "a cost is out of range")


def _check_source(source: PushedSource) -> None:
    _require(source.kind in KINDS, "a source's kind is unknown")
    _require(source.format in FORMATS, "a source's format is unknown")
    _check_names(source.name, source.path, source.agent)


def _check_time(time: Time) -> None:
    _require(time.instant in _INSTANTS and len(time.written) <= _LONGEST_NAME, "a time is out of range")


def _check_names(*names: str) -> None:
    _require(max(map(len, names)) <= _LONGEST_NAME, "a name, title or path is over 8,000 characters")


def _require(holds: bool, complaint: str) -> None:
    if not holds:
        raise InvalidArgumentError(f"the hub refuses this push: {complaint}", "BAD_PUSH")
