"""UTF-8 text as a person sees it: without a terminal's escape codes, and with accents joined to their letters."""

import re
import unicodedata
from bisect import bisect_right

import stringzilla

ESCAPE = 0x1B
BELL = 0x07

# The forms are those of ECMA-48. `folding.outline_of_query` relies on their being ASCII, and on a lone
# terminator being no code.
ESCAPE_CODE = re.compile(
    rb"""\x1b (?: \[ [0-?]*+ [ -/]*+ [@-~]      # colours, erasing and moving
                | \] [ -~]*+ (?: \x07 | \x1b\\ )  # links and window titles
                | [ -/]++ [0-~]                 # character sets, as in `tput sgr0`
                | [78=>DEMc]                    # the cursor and the keypad
             )""",
    re.VERBOSE,
)

_STRETCH = 2048
_ASCII = re.compile(rb"[\x00-\x7f]")


def without_escapes(text: bytes) -> bytes:
    """Remove the escape codes."""
    return ESCAPE_CODE.sub(b"", text) if ESCAPE in text else text


def is_composed(text: bytes) -> bool:
    """Tell whether the text is in Unicode's form NFC. If it is, so is every part of it."""
    return stringzilla.utf8_find_denormalized(text, "NFC") is None


def composed(text: bytes) -> bytes:
    """Return the text in NFC. `unicodedata` would take quadratic time for a long run of accents."""
    return text if is_composed(text) else bytes(stringzilla.utf8_norm(text, "NFC"))


def span_with_escapes(text: bytes, start: int, end: int) -> tuple[int, int]:
    """Turn a span of `without_escapes(text)` into one of `text`. Codes at its edges stay outside it."""
    for code in ESCAPE_CODE.finditer(text):
        if code.start() >= end:
            break
        if code.start() <= start:
            start += len(code[0])
        end += len(code[0])
    return start, end


def span_before_composing(text: bytes, start: int, end: int) -> tuple[int, int]:
    """Turn a span of `composed(text)` into one of `text`."""
    if is_composed(text):
        return start, end
    return _offset_before_composing(text, start, step=-1), _offset_before_composing(text, end, step=1)


def _offset_before_composing(text: bytes, offset: int, step: int) -> int:
    """Composing reorders accents, so an offset among them is moved out, in the direction of `step`."""
    # Nothing joins an ASCII character to what precedes it, so stretches that end at one can be stepped over.
    position = 0
    while True:
        cut = _ASCII.search(text, position + _STRETCH)
        stretch = text[position : cut.start() if cut else len(text)]
        size = len(composed(stretch))
        if cut is None or offset < size:
            break
        position += len(stretch)
        offset -= size
    characters = stretch.decode()

    def composed_size(count: int) -> int:
        return len(composed(characters[:count].encode()))

    count = bisect_right(range(len(characters) + 1), offset, key=composed_size) - 1
    while count + step >= 0 and count < len(characters) and unicodedata.combining(characters[count]):
        count += step
    return position + len(characters[:count].encode())
