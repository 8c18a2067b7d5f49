"""What is said when no logs were found."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

from backtrail.display.text import short_path

if TYPE_CHECKING:
    from backtrail.v1.logs_pb2 import LocateResponse


def nothing_found(found: LocateResponse) -> str:
    """Say where the daemon looked, and how to point it elsewhere."""
    starts = dict.fromkeys(_start_of(place) for place in found.searched)
    places = textwrap.fill(
        ", ".join(starts), width=100, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
    )
    lines = [
        "no agent logs were found. It looked under",
        places,
        f'Point it elsewhere with --dir PATH, or add "sources" to {short_path(found.config_path)}.',
        "`backtrail locate --json` lists every place that was tried.",
    ]
    lines += [f"warning: in the config, {warning}" for warning in found.warnings]
    return "\n".join(lines)


def _start_of(place: str) -> str:
    """Cut a place in the home folder to its first folder, which says enough. `locate --json` has it whole."""
    short = short_path(place)
    if not short.startswith("~"):
        return place
    return "/".join(short.split("/")[:2])
