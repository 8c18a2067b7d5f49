"""A session's state, for a person."""

from backtrail.cli.output.terminal import MATCH, YELLOW, paint
from backtrail.display.text import preview

_DETAIL_CHARACTERS = 500
_DETAIL_LABELS = {"asking": ("question", YELLOW), "error": ("error   ", MATCH)}


def print_detail(state: str, detail: str, margin: str) -> None:
    """Print the question or the error, if there is one."""
    if detail:
        label, style = _DETAIL_LABELS.get(state, ("reason  ", YELLOW))
        print(f"{margin}{paint(label, style)}  {preview(detail, _DETAIL_CHARACTERS)}")
