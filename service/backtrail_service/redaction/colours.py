"""Seeing a text as a terminal shows it, so that a colour code inside a secret does not hide it."""

import re
from bisect import bisect_right

from backtrail_service.redaction.model import Span

# The escape character is itself, or written out as in JSON and in shell scripts.
COLOUR_CODE = rb"(?:\x1b|\\u001[bB]|\\x1[bB]|\\033|\\e)(?:\[[0-9;:?]*[A-Za-z]|\(B)"
_COLOUR_CODES = re.compile(rb"(?:%s)+" % COLOUR_CODE)


class Uncoloured:
    """A text without its colour codes, and the way back to positions in the original."""

    def __init__(self, original: bytes) -> None:
        self.text = _COLOUR_CODES.sub(b"", original)
        # From each of these positions in `text` on, the original is further along by the shift of the same index.
        self._positions = [0]
        self._shifts = [0]
        for codes in _COLOUR_CODES.finditer(original):
            self._positions.append(codes.start() - self._shifts[-1])
            self._shifts.append(self._shifts[-1] + len(codes[0]))

    def in_original(self, span: Span) -> Span:
        """Return the span with the codes inside it, and without those around it."""
        last_byte = self._original_position(span.end - 1)
        return span._replace(start=self._original_position(span.start), end=last_byte + 1)

    def _original_position(self, position: int) -> int:
        return position + self._shifts[bisect_right(self._positions, position) - 1]
