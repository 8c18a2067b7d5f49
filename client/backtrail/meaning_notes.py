"""What the command line and the MCP server say of the models' part in a search."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from backtrail.v1.models_pb2 import MeaningUse

_NEARLY_ALL = 0.99
"""While agents write, the last few messages always lack a vector."""


def meaning_note(use: MeaningUse, what: str) -> str:
    """Say what a search by meaning missed, if anything. `what` is searched: "messages" or "memories"."""
    if use.problem:
        return f"ranked by words alone: {use.problem}"
    if use.used and use.vector_share < _NEARLY_ALL:
        percent = math.floor(100 * use.vector_share)
        return f"{percent}% of the {what} have vectors so far, and the rest are found only by their words"
    return ""


def meaning_remark(use: MeaningUse, what: str) -> str:
    """Return the note as a sentence."""
    note = meaning_note(use, what)
    return f"Note: {note}." if note else ""
