"""Ranked search: the sessions that best fit a question, each with its most telling message."""

import re
from collections.abc import AsyncIterator

from backtrail_service.errors import InvalidArgumentError
from backtrail_service.matching import visible
from backtrail_service.matching.snippets import Match, cut_match
from backtrail_service.matching.terms import question_terms
from backtrail_service.query.scope import View
from backtrail_service.redaction.masking import Masker
from backtrail_service.store.exact.search import Outcome, Question
from backtrail_service.store.ranked.postings import RANKED_PARTS, selected
from backtrail_service.store.ranked.relevance import Ranked, Ranking
from backtrail_service.store.read import reading
from backtrail_service.store.schema import Connection

DEFAULT_CONTEXT = 120

_PAGE = 100
_SHORTEST_STEM = 3
_STEM_SLACK = 6


class RankedSearch:
    """Iterate for the matches, a page at a time; `outcome` is complete afterwards."""

    def __init__(self, view: View, question: Question) -> None:
        if question.pattern.regex:
            raise InvalidArgumentError("a ranked search takes words, not a regex")
        if set(view.selection.parts) - set(RANKED_PARTS):
            raise InvalidArgumentError(f"a ranked search covers only the parts {' and '.join(RANKED_PARTS)}")
        self._view = view
        self._question = question
        self._terms = question_terms(question.pattern.query)
        self.outcome = Outcome()

    async def __aiter__(self) -> AsyncIterator[list[Match]]:
        question, store = self._question, self._view.store
        ranking = await store.read(self._rank)
        wanted, returned = min(question.limit or len(ranking), len(ranking)), 0
        for start in range(0, wanted, _PAGE):
            matches = await store.read(self._cut, ranking, range(start, min(start + _PAGE, wanted)))
            returned += len(matches)
            yield matches
        total = len(ranking) if question.count else returned
        self.outcome = Outcome(total, total, wanted < len(ranking))

    def _rank(self, db: Connection) -> Ranking:
        postings = self._view.store.ranked.postings(db, self._terms)
        return Ranking(postings, selected(db, self._view.selection, postings.documents))

    def _cut(self, db: Connection, ranking: Ranking, ranks: range) -> list[Match]:
        view, matches = self._view, []
        for best in map(ranking.__getitem__, ranks):
            for stored in reading.by_number(db, view.selection, [best.record]):
                span = self._telling_word(stored.text, best, view.masker)
                match = cut_match(stored, span, self._question.context, view.masker, None)
                matches.append(match._replace(score=best.score))
        return matches

    def _telling_word(self, text: bytes, best: Ranked, masker: Masker) -> tuple[int, int]:
        """The word that begins most like the record's rarest term; stems are beginnings, near enough."""
        blanked = bytearray(text)
        for secret in masker.spans(text):
            blanked[secret.start : secret.end] = b" " * (secret.end - secret.start)
        # A mask can end inside a character, whose other bytes each become a question mark.
        unmasked = blanked.decode(errors="surrogateescape").encode(errors="replace")
        stripped = visible.without_escapes(unmasked)
        characters = visible.composed(stripped).decode()
        for term in map(self._terms.__getitem__, best.terms):
            shortest = min(len(term), max(len(term) - _STEM_SLACK, _SHORTEST_STEM))
            for size in range(len(term), shortest - 1, -1):
                word = f"(?:(?<![a-zA-Z0-9])|(?=[^\\0-@\\[-\\x7f]))(?i:{re.escape(term[:size])})[a-z]*"
                if found := re.search(word, characters):
                    start, end = (len(characters[:at].encode()) for at in found.span())
                    return visible.span_with_escapes(unmasked, *visible.span_before_composing(stripped, start, end))
        return 0, 0
