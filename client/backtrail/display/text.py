"""Short texts for people, in which nothing from a log can drive a terminal."""

import os
import re

# C0 and C1 controls, and the marks that reorder or break a line.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_BLANKS = str.maketrans("\t\n", "  ")


def clean(text: str, multiline: bool = False) -> str:
    """Replace what could drive a terminal. Unless `multiline`, tabs and line breaks become spaces."""
    if multiline:
        return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))
    return _CONTROLS.sub("\ufffd", text).translate(_BLANKS)


def counted(number: int, noun: str, plural: str = "") -> str:
    """Return a number with its noun, such as "1,200 files"."""
    if number != 1:
        noun = plural or f"{noun}s"
    return f"{number:,} {noun}"


def preview(text: str, longest: int) -> str:
    """Return the start of a text, clean and on one line."""
    line = " ".join(text[: 4 * longest].split())
    start = clean(line[:longest])
    return f"{start}…" if len(line) > longest else start


def short_path(path: str) -> str:
    """Return the path with `~` for the home folder."""
    home = os.path.expanduser("~")
    if len(home) > 1 and path.startswith(home + os.sep):
        return "~" + path.removeprefix(home)
    return path
