"""The keys that the config file takes, and what to say of any other.

An unknown key is a warning, so that one file can serve several releases. One that looks meant for privacy is an
error: going on would store or show what the user wanted hidden.
"""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

READER_OPTIONS = ("table", "col_time", "col_role", "col_text", "col_session", "col_title")
TOP_KEYS = (
    "default_scope",
    "sources",
    "homes",
    "keep_deleted",
    "exclude",
    "mask_patterns",
    "tcp_may",
    "multilingual",
    "memory",
)
SOURCE_KEYS = ("path", "name", "format", "kind", *READER_OPTIONS)
EXCLUDE_KEYS = ("paths", "projects", "agents")
MEMORY_KEYS = (
    "scope",
    "max_text_chars",
    "stale_after_days",
    "duplicate_jaccard",
    "duplicate_cosine",
    "search_limit",
    "search_limit_max",
    "bm25_weight",
    "recall_recent",
    "recall_max_chars",
    "recall_max_tokens",
    "tokenizer",
    "escape_sequences",
)

# Each privacy key, and the words in another key that give away the same intent.
_PRIVACY_KEYS = {
    "exclude": re.compile("exclu|^ignored?(paths?|projects?|agents?|dirs?|folders?|files?)?$|(deny|block|black)list"),
    "mask_patterns": re.compile("^mask|^redact|^secretpattern"),
    "keep_deleted": re.compile("^keepdel|^(retain|archive)deleted"),
}
_SECTIONS = {'"exclude"': EXCLUDE_KEYS, '"memory"': MEMORY_KEYS, 'an entry of "sources"': SOURCE_KEYS}
_NEAR_MISS = 0.8  # "exlcude" scores 0.86 against "exclude", and "include" 0.71
# JSON has no comments, so people write them as keys.
_COMMENT = re.compile(r"[_#$/]|.*comments?$")


def normal(key: str) -> str:
    return key.strip().lower()


def nearest(word: str, choices: Sequence[str], cutoff: float = 0.6) -> str:
    """Return the choice that is spelled most like the word, or "" if none is close."""
    by_letters = {_letters(choice): choice for choice in choices}
    close = difflib.get_close_matches(_letters(word), by_letters, n=1, cutoff=cutoff)
    return by_letters[close[0]] if close else ""


def suggestion(word: str, choices: Sequence[str]) -> str:
    """Return the end of a sentence about a wrong word: the nearest right one, or else all of them."""
    meant = nearest(word, choices)
    return f'did you mean "{meant}"?' if meant else f"choose from {', '.join(choices)}"


def unknown_keys(section: Iterable[str], known: Sequence[str], place: str = "") -> Iterator[str]:
    """Yield a warning for each key that the section does not take. `place` names any section but the top one.

    Raises ValueError for a key that looks meant for privacy.
    """
    for key in section:
        if key in known or _COMMENT.match(key):
            continue
        unknown = f'"{key}" is not a setting of {place}' if place else f'"{key}" is not a setting'
        if meant := _privacy_key_like(key):
            where = ", at the top level" if place else ""
            raise ValueError(f'{unknown}; did you mean "{meant}"{where}?')
        yield f"{unknown}; {_right_place(key) or suggestion(key, known)}"


def repeated_keys(pairs: Sequence[tuple[str, Any]]) -> Iterator[str]:
    """Yield a warning for each key that a JSON object gives two values. Raises ValueError for a privacy key."""
    seen: dict[str, Any] = {}
    for written, value in pairs:
        key = normal(written)
        if key in seen and seen[key] != value and not _COMMENT.match(key):
            if key in _PRIVACY_KEYS or key in EXCLUDE_KEYS:
                raise ValueError(f'"{key}" is given twice, and only the last would count; make them one')
            yield f'"{key}" is given twice, and only the last counts'
        seen[key] = value


def _privacy_key_like(key: str) -> str:
    for privacy_key, intent in _PRIVACY_KEYS.items():
        if intent.search(_letters(key)):
            return privacy_key
    return nearest(key, tuple(_PRIVACY_KEYS), _NEAR_MISS)


def _right_place(key: str) -> str:
    """Say where the key belongs, if it is right but for its place."""
    if key in TOP_KEYS:
        return "it belongs at the top level"
    return next((f"it belongs in {place}" for place, keys in _SECTIONS.items() if key in keys), "")


def _letters(key: str) -> str:
    return re.sub(r"[\W_]", "", key.lower())
