"""Text as it was written, less what only a terminal understands."""

import re

from backtrail.display.text import clean

_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


def plain(text: str) -> str:
    """Return the text without colour codes. Other controls show as a replacement mark, so none can reorder a line."""
    return clean(_TERMINAL_CODE.sub("", text), multiline=True)
