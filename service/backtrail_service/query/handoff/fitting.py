"""Fitting sections of text into a number of bytes. What one does not need goes to the others."""

import json
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

_MOST_ENTRIES = 40
_SHORTEST_CUT = 120
"""An entry is left out rather than cut to fewer bytes."""


class Entry(NamedTuple):
    text: str
    """May be cut."""
    ending: str = ""
    """Follows it, and is never cut."""


class Section(NamedTuple):
    heading: str
    entries: Sequence[Entry]
    """The most important first."""
    total: int = 0
    """How many entries there are, if not all are given."""


def fitted(sections: Sequence[Section], room: int) -> str:
    """Return the sections that have entries, in at most `room` bytes."""
    filled = [section for section in sections if section.entries]
    wanted = [size(_section_text(section, room)) for section in filled]
    return "".join(map(_section_text, filled, _shares(wanted, room)))


def size(text: str) -> int:
    """Return a text's bytes inside a JSON string. That is how MCP sends it, and never less than its UTF-8."""
    return len(json.dumps(text, ensure_ascii=False).encode()) - len('""')


def cut(text: str, room: int) -> str:
    """Return the text, or as much of its start as fits with an ellipsis."""
    if size(text) <= room:
        return text
    too_many = bisect_right(range(room), room, key=lambda length: size(f"{text[:length]}…"))
    return f"{text[: too_many - 1].rstrip()}…" if too_many else ""


def _section_text(section: Section, room: int) -> str:
    """Return a section with as many entries as fit, and a count of the rest. Empty if not even its heading fits."""
    total = max(section.total, len(section.entries))
    heading = f"\n## {section.heading}\n"
    for count in range(min(len(section.entries), _MOST_ENTRIES), -1, -1):
        shown = section.entries[:count]
        rest = f"({total - count:,} more)\n" if total > count else ""
        room_for_texts = room - size(heading + rest) - sum(size(f"{entry.ending}\n") for entry in shown)
        sizes = [size(entry.text) for entry in shown]
        if room_for_texts >= sum(min(each, _SHORTEST_CUT) for each in sizes):
            shares = _shares(sizes, room_for_texts)
            lines = [f"{cut(entry.text, share)}{entry.ending}\n" for entry, share in zip(shown, shares, strict=True)]
            return heading + "".join(lines) + rest
    return ""


def _shares(wanted: Sequence[int], room: int) -> list[int]:
    """Divide the room evenly, but give none more than it wants."""
    shares = [0] * len(wanted)
    smallest_first = sorted(range(len(wanted)), key=wanted.__getitem__)
    for served, index in enumerate(smallest_first):
        shares[index] = min(wanted[index], room // (len(wanted) - served))
        room -= shares[index]
    return shares
