"""The `memory` section of the config file."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from backtrail_service.errors import PreconditionError
from backtrail_service.memory.model import LONGEST_NAME, LONGEST_TEXT
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.config import Config
from backtrail_service.sources.config_keys import suggestion

LARGEST_BLOCK = 100_000
ZERO_WIDTH_SPACE = "\u200b"


@dataclass(frozen=True)
class Settings:
    scope: str | None = None
    """The scope of every caller, wherever it stands."""
    max_text_chars: int = 2000
    stale_after_days: float = 90
    duplicate_jaccard: float = 0.8
    duplicate_cosine: float = 0.92
    """1 turns this test off."""
    search_limit: int = 10
    search_limit_max: int = 50
    bm25_weight: float = 0.6
    recall_recent: int = 10
    recall_max_chars: int = 2000
    recall_max_tokens: int | None = None
    tokenizer: str = ""
    escape_sequences: tuple[str, ...] = ()


class _Rule(NamedTuple):
    allows: Callable[[Any], bool]
    wording: str


def _whole(least: int, most: int) -> _Rule:
    return _Rule(
        lambda value: type(value) is int and least <= value <= most, f"a whole number from {least} to {most:,}"
    )


def _positive(most: int) -> _Rule:
    return _Rule(lambda value: type(value) in (int, float) and 0 < value <= most, f"above 0 and at most {most:,}")


def _is_name(value: object) -> bool:
    return isinstance(value, str) and len(value) <= LONGEST_NAME and value.isprintable()


def _are_breakable(value: object) -> bool:
    """Tell whether it is a list of delimiters that a zero-width space can break."""
    return isinstance(value, list) and all(
        isinstance(item, str) and len(item) > 1 and ZERO_WIDTH_SPACE not in item for item in value
    )


_RULES = {
    "scope": _Rule(_is_name, "a name"),
    "max_text_chars": _whole(1, LONGEST_TEXT),
    "stale_after_days": _positive(100_000),
    "duplicate_jaccard": _positive(1),
    "duplicate_cosine": _positive(1),
    "search_limit": _whole(1, 1000),
    "search_limit_max": _whole(1, 1000),
    "bm25_weight": _Rule(lambda value: type(value) in (int, float) and 0 <= value <= 1, "a number from 0 to 1"),
    "recall_recent": _whole(0, 1000),
    "recall_max_chars": _whole(1, LARGEST_BLOCK),
    "recall_max_tokens": _whole(1, LARGEST_BLOCK),
    "tokenizer": _Rule(_is_name, "a path"),
    "escape_sequences": _Rule(_are_breakable, "a list of strings of 2 or more characters, none a zero-width space"),
}


def settings_of(config: Config, caller: Caller) -> Settings:
    """Return the checked settings, with the tokenizer's path made absolute."""
    try:
        settings = _parse({key: value for key, value in config.memory.items() if value is not None})
    except ValueError as error:
        message = f"cannot use the config file {config.path}: {error}"
        raise PreconditionError(message, "BAD_CONFIG", {"path": config.path}) from None
    tokenizer = settings.tokenizer
    if tokenizer:
        tokenizer = caller.absolute(tokenizer, os.path.dirname(config.path))
    return replace(settings, tokenizer=tokenizer, escape_sequences=tuple(settings.escape_sequences))


def _parse(section: dict[str, Any]) -> Settings:
    for key, value in section.items():
        if key not in _RULES:
            raise ValueError(f'"memory" has no setting {key!r}; {suggestion(key, tuple(_RULES))}')
        if not _RULES[key].allows(value):
            raise ValueError(f'"memory.{key}" must be {_RULES[key].wording}')
    settings = Settings(**section)
    if section.get("search_limit", 0) > settings.search_limit_max:
        raise ValueError('"memory.search_limit" must not be above "memory.search_limit_max"')
    if settings.recall_max_tokens and not settings.tokenizer:
        raise ValueError('"memory.recall_max_tokens" needs "memory.tokenizer"')
    return settings
