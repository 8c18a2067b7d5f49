"""A reply as a model reads it: our own words, and recalled text behind a fence."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from backtrail.fencing import fenced
from backtrail.fencing import json_line as json_line
from backtrail.v1.common_pb2 import Coverage, Skipped

LARGEST_REPLY = 16_000
"""In bytes of UTF-8."""
LONGEST_FACTS = 3_000
ROOM_FOR_ENTRIES = LARGEST_REPLY - LONGEST_FACTS - 1_000
"""The rest is for the gaps and warnings, the fence and our own words."""

_LISTED_GAPS = 3

Facts = dict[str, Any]


class Reply(NamedTuple):
    remark: str = ""
    """Never holds anything from a log or a memory."""
    lines: Sequence[str] = ()
    cursor: str = ""
    coverage: Coverage | None = None

    def __str__(self) -> str:
        gaps = _gaps(self.coverage) if self.coverage else {}
        warnings = list(self.coverage.warnings) if self.coverage else []
        quiet = _quiet_machines(self.coverage) if self.coverage else {}
        notes = bounded({"not_read": gaps, "quiet_machines": quiet, "config_warnings": warnings})
        recalled = [*self.lines, json_line(notes)] if notes else self.lines
        parts = (
            self.remark,
            fenced(recalled) if recalled else "",
            "Some logs were not read whole, so this answer may miss things: see not_read." if gaps else "",
            "The hub has not heard from some machines lately: see quiet_machines." if quiet else "",
            "Some of the user's settings have no effect: see config_warnings." if warnings else "",
            f'There is more: repeat this call with cursor="{self.cursor}".' if self.cursor else "",
        )
        return "\n".join(filter(None, parts))


def bounded(facts: Facts) -> Facts:
    """Return the facts without the empty ones, and with the longest cut if together they are too long."""
    whole = {name: value for name, value in facts.items() if value}
    shown = whole
    longest = LONGEST_FACTS
    while len(json_line(shown).encode()) > LONGEST_FACTS:
        longest //= 2
        shown = clipped(whole, longest)
    return shown


def clipped(value: Any, longest: int) -> Any:
    """Return the value with each string cut to `longest` characters, and each list to a sixteenth as many items."""
    if isinstance(value, str):
        return f"{value[:longest]}…" if len(value) > longest else value
    if isinstance(value, dict):
        return {name: clipped(each, longest) for name, each in value.items()}
    if isinstance(value, list):
        kept = [clipped(each, longest) for each in value[: longest // 16]]
        if len(kept) < len(value):
            kept.append(f"… {len(value) - len(kept)} more")
        return kept
    return value


def _gaps(coverage: Coverage) -> Facts:
    gaps = {
        "files": coverage.skipped_count,
        "bad_lines": coverage.bad_lines,
        "records_cut_at_8_mib": coverage.cut_records,
        "such_as": list(map(_gap, coverage.skipped[:_LISTED_GAPS])),
    }
    return {name: value for name, value in gaps.items() if value}


def _gap(skipped: Skipped) -> str:
    place = f"{skipped.machine}:{skipped.path}" if skipped.machine else skipped.path
    return f"{place} {skipped.reason}"


def _quiet_machines(coverage: Coverage) -> Facts:
    since = {each.machine: each.since.ToJsonString() for each in coverage.quiet[:_LISTED_GAPS]}
    return {"count": coverage.quiet_count, "since": since} if since else {}
