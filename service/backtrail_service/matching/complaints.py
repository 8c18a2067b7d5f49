"""The lines of a program's output that read like errors."""

from collections.abc import Iterator

import re2

# RE2, which is far quicker than `re` over a long output.
_COMPLAINT = re2.compile(
    rb"(?m)(Error|Exception)(:|\r?$)|^\s*(--- )?(FAIL|ERROR)"
    rb"|(?i:\b(error|fatal|panic)(\[\w+\]| TS\d+)?:|not found|no such |denied)"
)


def complaints(output: bytes) -> Iterator[str]:
    """Yield the lines that read like errors, in order. The output must have no escape codes."""
    position = 0
    while complaint := _COMPLAINT.search(output, position):
        start = output.rfind(b"\n", 0, complaint.end()) + 1
        position = output.find(b"\n", complaint.end())
        if position < 0:
            position = len(output)
        yield output[start:position].decode()
