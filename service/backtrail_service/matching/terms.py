"""Text as terms for FTS5, which then folds and stems them. Ranked search and memories share this."""

import re
import unicodedata
from functools import lru_cache

from backtrail_service.matching.visible import ESCAPE_CODE

FTS_TOKENIZER = "porter unicode61 remove_diacritics 2 categories ''L* N* M* Co''"
"""As it stands inside an SQL string. Marks belong to words, since Hindi and its kin write vowels with them."""
LONGEST_IDENTIFIER = 64

_CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0002fa1f"
_CJK_RUN = re.compile(f"[{_CJK}]+")
_UNSPACED_RUN = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{2,}")
"""Thai, Lao, Burmese and Khmer are spelled with letters, and have no spaces between words."""
_MARK_OR_SYMBOL = re.compile(r"[^\w\0-\x7f]")
_VARIATION_SELECTOR = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_CAMEL_CASE = re.compile(r"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]))")
_LETTERS = re.compile(r"[A-Za-z0-9]*")
_SEPARATORS = re.compile(r"[\x00-/:-@\[-`{-\x7f]+")
_ESCAPE_CODE = re.compile(ESCAPE_CODE.pattern.decode(), re.VERBOSE)
_MOST_QUESTION_TERMS = 64
_STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being between both but by can
    could d did do does doing during each for from had has have having he her here hers him his how i if in into
    is it its just ll m me more most my of on or other our out over re s she should so some such t than that the
    their them then there these they this those through to too up us ve very was we were what when where which
    while who whom why will with would you your""".split()  # noqa: SIM905
)


def indexed_text(text: str) -> str:
    """Add the words inside `camelCase` identifiers, and cut scripts that have no spaces into short pieces.

    FTS5 itself splits at ASCII punctuation, which covers `snake_case`. Every other separator becomes a space here, so
    that FTS5 never splits what we take for one term. Escape codes are dropped, since their last letter would become
    the first of the next word.
    """
    if "\x1b" in text:
        text = _ESCAPE_CODE.sub("", text)
    if not text.isascii():
        text = _MARK_OR_SYMBOL.sub(lambda found: _mark_or_space(found[0]), unicodedata.normalize("NFKC", text))
        text = _CJK_RUN.sub(_characters_and_pairs, text)
        text = _UNSPACED_RUN.sub(_pairs_and_triples, text)
    words = [text]
    position = 0
    while hump := _CAMEL_CASE.search(text, position):
        before = text[max(hump.start() - LONGEST_IDENTIFIER, 0) : hump.start()]
        head = _LETTERS.match(before[::-1])
        tail = _LETTERS.match(text, hump.start())
        assert head is not None
        assert tail is not None
        position = tail.end()
        identifier = head[0][::-1] + tail[0]
        if len(identifier) <= LONGEST_IDENTIFIER:
            words.append(_HUMP.sub(" ", identifier))
    return " ".join(words)


def question_terms(question: str) -> list[str]:
    """Return a question's terms: without repeats, and without stop words unless there is nothing else."""
    return (telling_terms(question) or _all_terms(question))[:_MOST_QUESTION_TERMS]


def telling_terms(text: str) -> list[str]:
    """Return a text's terms, without repeats and stop words."""
    return [term for term in _all_terms(text) if term not in _STOP_WORDS]


def any_of(terms: list[str]) -> str:
    """Return an FTS5 query for any of the terms. Each term is quoted, so none is read as syntax."""
    return " OR ".join('"' + term.replace('"', '""') + '"' for term in terms)


def _all_terms(text: str) -> list[str]:
    words = dict.fromkeys(_SEPARATORS.split(indexed_text(text).lower()))
    return [word for word in words if any(map(str.isalnum, word))]


@lru_cache(4096)
def _mark_or_space(character: str) -> str:
    """Keep a mark that spells a word. Those that style an emoji go the way of the emoji."""
    is_spelling = unicodedata.category(character) in ("Mn", "Mc") and not _VARIATION_SELECTOR.match(character)
    return character if is_spelling else " "


def _pairs_and_triples(run: re.Match[str]) -> str:
    characters = run[0]
    pieces = (characters[start : start + size] for size in (3, 2) for start in range(len(characters) - size + 1))
    return f" {' '.join(pieces)} "


def _characters_and_pairs(run: re.Match[str]) -> str:
    characters = run[0]
    return f" {' '.join(characters)} {' '.join(map(str.__add__, characters, characters[1:]))} "
