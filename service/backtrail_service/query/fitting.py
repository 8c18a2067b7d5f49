"""Finding the past sessions that clearly fit a prompt, by its words alone."""

import math
import re
from typing import NamedTuple

from backtrail_service.index import OnProgress
from backtrail_service.records import Record
from backtrail_service.redaction.fields import one_line
from backtrail_service.results import Overlap, RecordId, Step
from backtrail_service.views import View

_NEARLY_AS_GOOD = 0.8
_ROUTINE_SESSIONS = 10
"""A prompt that fits more sessions than this, and equally well, is a routine and not a subject."""
_LIKE_SURPRISE = 2
_CANDIDATES = 30
_PASSAGE_CHARACTERS = 220
_SCANNED_CHARACTERS = 50_000
_STEM = 5
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？\n])")


class _Bar(NamedTuple):
    """The least that an overlap must have."""

    terms: int
    share: float
    surprise: float
    needs_opening: bool = False


_BARS = (
    _Bar(terms=2, share=0.5, surprise=1),
    # A long prompt says more than its subject, so no share is asked of it.
    _Bar(terms=4, share=0, surprise=4),
    # One word will do if it is most of the prompt, hardly occurs elsewhere, and is what the session set out with.
    _Bar(terms=1, share=0.6, surprise=-1, needs_opening=True),
)


class Fit(NamedTuple):
    session: int
    passages: list[Record]
    """The message that fits, then the answer that ended its turn, if that is another. Each is cut to a line."""


async def fitting_sessions(view: View, terms: list[str], on_progress: OnProgress) -> list[Fit]:
    """Return the sessions that clearly fit a prompt's `subject_terms`, the best first."""
    overlaps = await view.index.overlaps(view.filter, terms, _CANDIDATES, on_progress)
    return [await _quoted(view, overlap.record, terms) for overlap in clear_fits(overlaps, len(terms))]


def clear_fits(overlaps: list[Overlap], term_count: int) -> list[Overlap]:
    """Return the overlaps that are large, unlikely by chance, and about as good as the best."""
    clear = [overlap for overlap in overlaps if _is_clear(overlap, term_count)]
    if not clear:
        return []
    best = clear[0]
    equals = [each for each in overlaps if each.share >= best.share and each.surprise >= best.surprise - _LIKE_SURPRISE]
    if len(equals) > _ROUTINE_SESSIONS:
        return []
    return [overlap for overlap in clear if overlap.share >= _NEARLY_AS_GOOD * best.share]


def _is_clear(overlap: Overlap, term_count: int) -> bool:
    # Any other choice of as many terms would have been noticed too.
    surprise = overlap.surprise - math.log(math.comb(term_count, overlap.terms))
    return any(
        overlap.terms >= bar.terms
        and overlap.share >= bar.share
        and surprise >= bar.surprise
        and (overlap.is_in_opening or not bar.needs_opening)
        for bar in _BARS
    )


async def _quoted(view: View, message: RecordId, terms: list[str]) -> Fit:
    steps = await view.index.steps(view.filter, message.session)
    wanted = list(dict.fromkeys([message, _answer_after(message, steps)]))
    records = await view.index.fetch(view.filter, wanted, view.masker)
    passages = [records[each] for each in wanted if each in records]
    for record in passages:
        record.text = _passage(record.text, terms)
    return Fit(message.session, passages)


def _answer_after(message: RecordId, steps: list[Step]) -> RecordId:
    """Return the last answer in a message's turn, or the message itself if none follows it."""
    answer = message
    has_begun = False
    for step in steps:
        if has_begun and step.asks:
            break
        if has_begun and step.answers:
            answer = step.id
        if step.id == message:
            has_begun = True
    return answer


def _passage(text: str, terms: list[str]) -> str:
    """Return a line of a text. Of a long one, from the sentence that has the most terms."""
    if len(text) <= _PASSAGE_CHARACTERS:
        return one_line(text, _PASSAGE_CHARACTERS)
    stems = {term[:_STEM] for term in terms}
    sentences = _SENTENCE_END.split(text[:_SCANNED_CHARACTERS])
    counts = [sum(stem in sentence for stem in stems) for sentence in map(str.lower, sentences)]
    best = counts.index(max(counts))
    passage = one_line(" ".join(sentences[best:]), _PASSAGE_CHARACTERS)
    return f"…{passage}" if best else passage
