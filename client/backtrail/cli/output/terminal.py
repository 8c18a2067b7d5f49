"""Writing for people. Text from logs passes through `clean`, and is never read as markup."""

import os
import sys
from collections.abc import Sequence
from functools import cache
from typing import TextIO

from backtrail.display.text import clean

# ANSI styles
BOLD = "1"
DIM = "2"
MATCH = "1;31"
RED = "31"
GREEN = "32"
YELLOW = "33"
BLUE = "34"
MAGENTA = "35"
CYAN = "36"
ROLE_STYLES = {"user": GREEN, "assistant": BLUE, "tool": YELLOW}

_EIGHTHS = " ▏▎▍▌▋▊▉"
_COLUMN_GAP = "  "
_NARROWEST_LAST_COLUMN = 24


@cache
def has_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def paint(text: str, style: str, stream: TextIO | None = None) -> str:
    """Return the text in a style, if the stream shows colour. The stream is stdout by default."""
    if text and style and has_colour(stream or sys.stdout):
        return f"\x1b[{style}m{text}\x1b[0m"
    return text


def paint_role(text: str, role: str) -> str:
    """Return the text, cleaned, in bold and in the role's colour."""
    return paint(clean(text), f"{BOLD};{ROLE_STYLES.get(role, BOLD)}")


def complain(message: str) -> None:
    """Print an error on stderr."""
    print(clean(message, multiline=True), file=sys.stderr)


def remark(message: str) -> None:
    """Print a dim line on stderr, after all that stdout has so far."""
    sys.stdout.flush()
    print(paint(clean(message), DIM, sys.stderr), file=sys.stderr)


def bar(value: float, largest: float, width: int = 30) -> str:
    """Return a bar that is `width` cells long for the largest value. Any value above 0 shows."""
    if not value or not largest:
        return ""
    eighths = max(round(8 * width * value / largest), 1)
    full_cells, rest = divmod(eighths, 8)
    return ("█" * full_cells + _EIGHTHS[rest]).rstrip()


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], styles: Sequence[str] = ()) -> None:
    """Print rows in columns, the first of which take the `styles`. On a terminal the last column is cut to fit.

    A heading that starts with `>` is that of a column of numbers, which is aligned to the right.
    """
    from rich.cells import cell_len, set_cell_size

    titles = [title.removeprefix(">") for title in header]
    body = [[clean(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(titles, *body, strict=True)]
    if sys.stdout.isatty():
        taken = sum(width + len(_COLUMN_GAP) for width in widths[:-1])
        room = (os.get_terminal_size().columns or 80) - taken
        widths[-1] = min(widths[-1], max(room, _NARROWEST_LAST_COLUMN))

    def print_row(row: Sequence[str], row_styles: Sequence[str]) -> None:
        cells = []
        for column, cell in enumerate(row):
            width = widths[column]
            fitted = cell if cell_len(cell) <= width else f"{set_cell_size(cell, width - 1)}…"
            padding = " " * (width - cell_len(fitted))
            style = row_styles[column] if column < len(row_styles) else ""
            painted = paint(fitted, style)
            cells.append(padding + painted if header[column].startswith(">") else painted + padding)
        print(_COLUMN_GAP.join(cells).rstrip())

    print_row(titles, [BOLD] * len(titles))
    for row in body:
        print_row(row, styles)
