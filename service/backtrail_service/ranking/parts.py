"""Which parts of messages a ranked search covers."""

from collections.abc import Sequence

from backtrail_service.errors import InvalidArgumentError
from backtrail_service.matching.matchers import Pattern
from backtrail_service.records import Part

RANKED_PARTS = (Part.MESSAGE, Part.SUMMARY)
"""The conversation."""
TOOL_PARTS = (Part.TOOL_CALL, Part.TOOL_RESULT)


def check_rankable(pattern: Pattern, parts: Sequence[Part]) -> None:
    """Refuse a search that cannot be ranked."""
    if pattern.regex:
        raise InvalidArgumentError("a ranked search takes words, not a regex")
    if set(parts) - {*RANKED_PARTS, *TOOL_PARTS}:
        raise InvalidArgumentError(f"a ranked search covers only the parts {', '.join(RANKED_PARTS + TOOL_PARTS)}")
