"""What is indexed of a record: all of a conversation, and the little that people remember of tools.

Each function takes masked text, since a cut could leave a part of a secret that no pattern knows.
"""

import calendar
from functools import lru_cache
from itertools import islice

from backtrail_service.matching.complaints import complaints
from backtrail_service.matching.identifiers import identifiers_in, with_whole_identifiers
from backtrail_service.matching.visible import without_escapes

_COMMAND_CHARACTERS = 500
"""What follows is mostly a script or a file that the command writes."""
_CHARACTERS_AT_EACH_END = 20_000
_MOST_ERROR_LINES = 20
_LINE_CHARACTERS = 300
_LAST_CHARACTERS = 300
_MOST_IDENTIFIERS = 200


def conversation_words(text: str, time: str) -> str:
    """Return the words of a message or a summary, with those of the time at which it was written."""
    return f"{with_whole_identifiers(text)} {_date_words(time[:10])}"


def call_words(command: str, files: str) -> str:
    """Return the words of a tool call."""
    return with_whole_identifiers(f"{command[:_COMMAND_CHARACTERS]}\n{files}")


def failure_words(output: bytes, header: int) -> str:
    """Return the words of a failed result, whose first `header` characters are not the tool's own."""
    visible = without_escapes(output).decode(errors="replace")
    return with_whole_identifiers(_telling_parts(visible[header:]))


def _telling_parts(output: str) -> str:
    """Return a failed output's error lines, its identifiers, and its end, where most programs say why they stop."""
    if len(output) > 2 * _CHARACTERS_AT_EACH_END:
        output = f"{output[:_CHARACTERS_AT_EACH_END]}\n{output[-_CHARACTERS_AT_EACH_END:]}"
    error_lines = [line[:_LINE_CHARACTERS] for line in islice(complaints(output.encode()), _MOST_ERROR_LINES)]
    identifiers = identifiers_in(output)
    if len(identifiers) > _MOST_IDENTIFIERS:
        half = _MOST_IDENTIFIERS // 2
        identifiers = identifiers[:half] + identifiers[-half:]
    return "\n".join((*error_lines, *identifiers, output[-_LAST_CHARACTERS:]))


@lru_cache(64)
def _date_words(day: str) -> str:
    """Spell out a date, since people remember when they spoke of a thing: "the login loop in March"."""
    year, _, rest = day.partition("-")
    month, _, day_of_month = rest.partition("-")
    if not month.isdigit():
        return ""
    return f"{calendar.month_name[int(month)]} {year} {day_of_month.lstrip('0')}"
