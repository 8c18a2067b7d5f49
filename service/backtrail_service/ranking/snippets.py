"""What is shown of a session's best record."""

import re
from collections.abc import Sequence

from backtrail_service.matching import visible
from backtrail_service.matching.snippets import Match, cut_match
from backtrail_service.ranking.relevance import Ranked
from backtrail_service.records import StoredRecord
from backtrail_service.redaction.masking import Masker

_SHORTEST_STEM = 3
_STEM_SLACK = 6
_WORD_START = r"(?:(?<![a-zA-Z0-9])|(?=[^\0-@\[-\x7f]))"
"""After no letter or digit, or at a capital or a character beyond ASCII."""


def ranked_match(stored: StoredRecord, best: Ranked, terms: Sequence[str], context: int, masker: Masker) -> Match:
    """Cut a record down to its most telling word, and give it its session's score."""
    span = telling_word(stored.text, best, terms, masker)
    return cut_match(stored, span, context, masker, as_typed=None)._replace(score=best.score)


def telling_word(text: bytes, best: Ranked, terms: Sequence[str], masker: Masker) -> tuple[int, int]:
    """Find the word that begins most like the record's rarest term. Stems are beginnings, near enough."""
    blanked = bytearray(text)
    for secret in masker.spans(text):
        blanked[secret.start : secret.end] = b" " * (secret.end - secret.start)
    # A mask can end inside a character, whose other bytes each become a question mark.
    unmasked = blanked.decode(errors="surrogateescape").encode(errors="replace")
    stripped = visible.without_escapes(unmasked)
    characters = visible.composed(stripped).decode()
    for term in best.terms:
        if found := _word_like(terms[term], characters):
            start = len(characters[: found.start()].encode())
            end = len(characters[: found.end()].encode())
            return visible.span_with_escapes(unmasked, *visible.span_before_composing(stripped, start, end))
    return 0, 0


def _word_like(term: str, text: str) -> re.Match[str] | None:
    """Find the first word that shares the longest beginning with a term."""
    shortest = min(len(term), max(len(term) - _STEM_SLACK, _SHORTEST_STEM))
    for size in range(len(term), shortest - 1, -1):
        beginning = "_*".join(map(re.escape, term[:size]))  # a whole identifier's term has no underscores
        if found := re.search(f"{_WORD_START}(?i:{beginning})[a-z]*", text):
            return found
    return None
