"""Writing for people. Text from logs passes through `clean`, and is never read as markup."""

import os
import re
import sys
from collections.abc import Sequence
from functools import cache
from typing import TextIO

BOLD, DIM, MATCH = "1", "2", "1;31"
GREEN, YELLOW, BLUE, MAGENTA, CYAN = "32", "33", "34", "35", "36"
ROLE_STYLES = {"user": GREEN, "assistant": BLUE, "tool": YELLOW}

# C0 and C1 controls, and the marks that reorder or break a line.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_BLANKS = str.maketrans("\t\n", "  ")
_EIGHTHS = " ▏▎▍▌▋▊▉"


def clean(text: str, multiline: bool = False) -> str:
    text = _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n") if multiline else text)
    return text if multiline else text.translate(_BLANKS)


@cache
def has_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def paint(text: str, style: str, stream: TextIO | None = None) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if text and style and has_colour(stream or sys.stdout) else text


def complain(message: str) -> None:
    print(clean(message, multiline=True), file=sys.stderr)


def remark(message: str) -> None:
    sys.stdout.flush()
    print(paint(clean(message), DIM, sys.stderr), file=sys.stderr)


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def preview(text: str, longest: int) -> str:
    """The start of a text, clean and on one line."""
    line = " ".join(text[: 4 * longest].split())
    return clean(line[:longest]) + "…" * (len(line) > longest)


def short_path(path: str) -> str:
    home = os.path.expanduser("~")
    return f"~{path[len(home) :]}" if len(home) > 1 and path.startswith(home + os.sep) else path


def bar(value: float, largest: float, width: int = 30) -> str:
    eighths = max(round(8 * width * value / largest), 1) if value and largest else 0
    return ("█" * (eighths // 8) + _EIGHTHS[eighths % 8]).rstrip()


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], styles: Sequence[str] = ()) -> None:
    """A heading that starts with `>` is a column of numbers. On a terminal the last column is cut to fit."""
    from rich.cells import cell_len, set_cell_size

    lines = [[title.removeprefix(">") for title in header], *([clean(cell) for cell in row] for row in rows)]
    widths = [max(cell_len(line[column]) for line in lines) for column in range(len(header))]
    if sys.stdout.isatty():
        room = (os.get_terminal_size().columns or 80) - sum(widths[:-1]) - 2 * len(widths[:-1])
        widths[-1] = min(widths[-1], max(room, 24))
    for number, line in enumerate(lines):
        cells = []
        for column, (cell, width) in enumerate(zip(line, widths, strict=True)):
            fitted = cell if cell_len(cell) <= width else f"{set_cell_size(cell, width - 1)}…"
            padding = " " * (width - cell_len(fitted))
            painted = paint(fitted, BOLD if number == 0 else styles[column] if column < len(styles) else "")
            cells.append(padding + painted if header[column].startswith(">") else painted + padding)
        print("  ".join(cells).rstrip())
