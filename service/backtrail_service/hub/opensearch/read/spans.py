"""Finding a watch's pattern in texts. A regex runs in a worker, so this imports nothing of the cluster."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing

from backtrail_service.index import Interest
from backtrail_service.matching.matchers import Pattern
from backtrail_service.redaction.masking import Masker
from backtrail_service.runtime.deadlines import dying_after, regex_stopped
from backtrail_service.runtime.workers import WorkerPool
from backtrail_service.store.isolated import REGEX_DEADLINE_S

Spans = list[tuple[int, int] | None]


async def find_spans(workers: WorkerPool, interest: Interest, masker: Masker, texts: Sequence[bytes]) -> Spans:
    """Return where each text matches, or None. Without a pattern, each matches at its beginning."""
    pattern = interest.pattern
    if pattern is None:
        return [(0, 0)] * len(texts)
    if not pattern.regex:
        return await asyncio.to_thread(_find, pattern, masker, texts)
    seconds = min(interest.seconds, REGEX_DEADLINE_S)
    try:
        async with asyncio.timeout(seconds), aclosing(workers.stream(_work, pattern, masker, texts, seconds)) as found:
            (spans,) = [each async for each in found]
    except TimeoutError:
        raise regex_stopped() from None
    return spans


def _work(
    emit: Callable[[Spans], None], pattern: Pattern, masker: Masker, texts: Sequence[bytes], seconds: float
) -> None:
    with dying_after(seconds):
        spans = _find(pattern, masker, texts)
    emit(spans)


def _find(pattern: Pattern, masker: Masker, texts: Sequence[bytes]) -> Spans:
    matcher = pattern.matcher(masker)
    return [matcher.span(text) if matcher.matches(text) else None for text in texts]
