"""Finding the whole records in a line of JSONL that does not parse.

A writer that is stopped leaves a record without its line end, half a record, or zero bytes. What it writes next
then lands on the same line.
"""

import json
import re
from collections.abc import Iterator

from backtrail_service.readers.values import Row, parse

MOST_TEARS = 100
"""In one line. Each costs a pass over the line, in which `json` works out the place for its error."""

_FEWEST_TELLING_KEYS = 3
# Sound JSON cannot have this inside a string, where the quote would be escaped or would end the string.
_OPENING = re.compile(r'\{\s*"(?=[\w$@])')
_BLANK = re.compile(r"[\s\ufeff]*")
_KEY_OR_BRACKET = re.compile(r'"(?P<string>(?:[^"\\]++|\\.)*+)"(?P<colon>\s*:)?|[{}\[\]]')
_BEFORE_A_VALUE = (":", ",", "[")
_AFTER_A_VALUE = (",", "]", "}")
_AFTER_A_RECORD = ("", "{", "\0")

# Unlike ujson, it tells where an object ends, or where it stops making sense.
_decoder = json.JSONDecoder(strict=False)


def salvage(line: str, is_closed: bool) -> Iterator[Row | None]:
    """Yield each whole record of the line, and None for each stretch that holds none.

    A line that is not closed by a line end may still be being written.
    """
    position = _skip_blanks(line, 0)
    is_after_damage = False
    tears = 0
    while position < len(line) and tears <= MOST_TEARS:
        opening = _OPENING.search(line, position)
        if opening is None:
            break
        start = opening.start()
        skipped = line[position:start].rstrip()
        if skipped:
            is_after_damage = True
            yield None
        try:
            _, end = _decoder.raw_decode(line, start)
        except json.JSONDecodeError as error:
            is_after_damage = True
            tears += 1
            yield None
            record = _record_in_place_of_a_value(line, start, error.pos) if is_closed else None
            if record:
                yield record
            position = _place_of_tear(line, start, error.pos)
            continue
        except (ValueError, RecursionError):  # a number or a nesting beyond all reason
            break
        position = _skip_blanks(line, end)
        following = line[position : position + 1]
        is_nested = skipped.endswith(_BEFORE_A_VALUE) or following in _AFTER_A_VALUE
        is_quoted = is_after_damage and following not in _AFTER_A_RECORD
        yield None if is_nested or is_quoted else _parsed(line[start:end])
    if position < len(line):
        yield None


def _skip_blanks(line: str, position: int) -> int:
    blanks = _BLANK.match(line, position)
    assert blanks is not None
    return blanks.end()


def _parsed(text: str) -> Row | None:
    """Parse an object as a sound line is parsed."""
    try:
        row: Row = parse(text)
    except ValueError:
        return None
    return row


def _place_of_tear(line: str, start: int, failure: int) -> int:
    """Return where the record at `start` breaks off, given where parsing it failed."""
    # In a torn string, the parser goes on until the first quote of the next record seems to close it.
    brace = line.rfind("{", start + 1, failure)
    opening = _OPENING.match(line, brace) if brace >= 0 else None
    return brace if opening and opening.end() == failure else failure


def _record_in_place_of_a_value(line: str, start: int, failure: int) -> Row | None:
    """Return the object that ends a torn record, if it is the next record and no part of the torn one.

    A record that is torn just before a value takes the next record for that value. Syntax cannot tell this from
    a tear just after a nested object. So the object must have all the keys that the torn record got to, and
    those must be enough to go by.
    """
    torn = line[start:failure].rstrip()
    if not torn.endswith("}") or line[failure : failure + 1] not in _AFTER_A_RECORD:
        return None
    keys: set[str] = set()
    open_brackets: list[int] = []
    last_value = len(torn)
    for token in _KEY_OR_BRACKET.finditer(torn):
        if token[0] in ("{", "["):
            open_brackets.append(token.start())
        elif token[0] in ("}", "]") and open_brackets:
            last_value = open_brackets.pop()
        elif token["colon"] and len(open_brackets) == 1:
            keys.add(token["string"])
    if len(keys) < _FEWEST_TELLING_KEYS:
        return None
    row = _parsed(torn[last_value:])
    return row if row and keys <= row.keys() else None
