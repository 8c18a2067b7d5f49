"""Rows that backtrail wrote when it rebuilt a deleted log.

They hold only the words of messages that the store has in full, so readers take no message from them. What the agent
adds later is read as a log that has lost its beginning, and the archived messages become its remnant.
"""

from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_text, dig

MARK = "rebuiltByBacktrail"
"""A key of each such row. Its value is an object, which in the log's first message has the session's `title`."""
CODEX_ID_PREFIX = "msg_bac7a11d-0000-"
"""Begins the id of each such message of Codex. A fork's copy loses the key, and keeps the id."""


def keep_title(row: Row, out: Transcript) -> None:
    """Let the session keep its title, which would otherwise be the first prompt after the rebuilt ones."""
    out.opening = out.opening or as_text(dig(row, MARK, "title"))
