"""Reading a JSON array an item at a time. An export can be one line of a gigabyte."""

import json
import re
from collections.abc import Callable, Iterator

from backtrail_service.readers.values import MOST_CONTAINERS, OversizedError

LONGEST_ITEM = 64 << 20
_CHUNK = 1 << 20
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_DECODER = json.JSONDecoder(strict=False)


def items_of_array(read: Callable[[int], str]) -> Iterator[object]:
    """Yield the items of the array that `read` gives in parts. Raises ValueError where it is none, or is cut off."""
    window = _Window(read)
    if window.take_mark() != "[":
        raise ValueError("is not a JSON array")
    if window.next_mark() == "]":
        return
    while True:
        yield window.take_value()
        mark = window.take_mark()
        if mark == "]":
            return
        if mark != ",":
            raise ValueError("is cut off, or is not valid JSON")


class _Window:
    """The text that has been read and not yet taken."""

    def __init__(self, read: Callable[[int], str]) -> None:
        self._read = read
        self._text = ""
        self._position = 0

    def next_mark(self) -> str:
        """Return the next character that is no space; empty at the end."""
        skipped = 0
        while not (found := _NOT_SPACE.search(self._text, self._position)):
            skipped += len(self._text) - self._position
            if skipped > _CHUNK:
                raise OversizedError("is padded with megabytes of spaces")
            self._position = len(self._text)
            if not self._extend():
                return ""
        self._position = found.start()
        return found[0]

    def take_mark(self) -> str:
        mark = self.next_mark()
        self._position += len(mark)
        return mark

    def take_value(self) -> object:
        self.next_mark()
        while True:
            try:
                value, self._position = _DECODER.raw_decode(self._text, self._position)
            except json.JSONDecodeError:
                if not self._extend():  # else the window may merely have ended within the value
                    raise ValueError("is cut off, or is not valid JSON") from None
            except RecursionError:
                raise ValueError("is nested too deeply") from None
            else:
                return value

    def _extend(self) -> bool:
        """Double the window, so that a long value is parsed only a few times. Return False at the end."""
        rest = self._text[self._position :]
        if len(rest) >= LONGEST_ITEM or rest.count("{") + rest.count("[") > MOST_CONTAINERS // 4:
            raise OversizedError(f"is not valid JSON, or has an item over the limit of {LONGEST_ITEM >> 20} MiB")
        more = self._read(min(max(len(rest), _CHUNK), LONGEST_ITEM - len(rest)))
        self._text = rest + more
        self._position = 0
        return bool(more)
