"""Candidates in the order of matches: the newest first, then by session name, then the latest place first.

A record's document lacks its session's name, which can change. So the gateway orders the records of one instant.
"""

from collections.abc import AsyncGenerator
from itertools import groupby

from backtrail_service.hub.opensearch import ids
from backtrail_service.hub.opensearch.connection import PAGE, Json
from backtrail_service.hub.opensearch.queries import all_of, among_ids, column, equals, within
from backtrail_service.hub.opensearch.search.corpus import NEWEST_FIRST, UNOPENED, Candidate, Corpus

_FIRST_PAGE = 256


async def ordered_pages(corpus: Corpus, query: Json) -> AsyncGenerator[list[Candidate], None]:
    """Yield the records that a query selects, in pages that grow."""
    size = _FIRST_PAGE
    rest = query
    while True:
        hits = await corpus.hits({"query": rest, "sort": NEWEST_FIRST, "size": size})
        candidates = list(map(Candidate.of_hit, hits))
        if len(candidates) < size:
            yield await _with_ties_by_name(corpus, candidates)
            return
        oldest = candidates[-1].instant
        # The page may have cut the records of its last instant in two.
        if whole := [candidate for candidate in candidates if candidate.instant != oldest]:
            yield await _with_ties_by_name(corpus, whole)
            rest = all_of(query, within("instant", lte=oldest))
        else:
            async for page in _pages_of_one_instant(corpus, all_of(query, equals("instant", oldest))):
                yield page
            rest = all_of(query, within("instant", lt=oldest))
        size = min(4 * size, PAGE)


async def _with_ties_by_name(corpus: Corpus, candidates: list[Candidate]) -> list[Candidate]:
    tied: set[int] = set()
    for _, group in groupby(candidates, lambda candidate: candidate.instant):
        sessions = {candidate.id.session for candidate in group}
        if len(sessions) > 1:
            tied |= sessions
    if not tied:
        return candidates
    names = {session: head.facts.name for session, head in (await corpus.heads(tied)).items()}
    return sorted(candidates, key=lambda candidate: (-candidate.instant, names.get(candidate.id.session, "")))


async def _pages_of_one_instant(corpus: Corpus, query: Json) -> AsyncGenerator[list[Candidate], None]:
    """Yield more records than a page holds, as when logs have no times, a few sessions at a time."""
    cluster = corpus.cluster
    buckets = cluster.buckets(cluster.records, query, {"session": column("session")})
    counts = {ids.number(bucket["key"]["session"]): bucket["doc_count"] async for bucket in buckets}
    sessions = list(counts)
    names: dict[int, str] = {}
    for start in range(0, len(sessions), PAGE):
        heads = await corpus.heads(sessions[start : start + PAGE])
        names |= {session: head.facts.name for session, head in heads.items()}
    in_order = sorted(names, key=lambda session: (names[session], session))
    for some in _filling_pages(in_order, counts):
        body = UNOPENED | {"query": all_of(query, among_ids("session", some)), "sort": NEWEST_FIRST}
        async for hits in cluster.pages(cluster.records, body):
            yield sorted(map(Candidate.of_hit, hits), key=lambda candidate: names[candidate.id.session])


def _filling_pages(sessions: list[int], counts: dict[int, int]) -> list[list[int]]:
    """Group sessions so that each group's records fit in a page, unless it is a single session."""
    groups: list[list[int]] = []
    room = 0
    for session in sessions:
        if counts[session] > room:
            groups.append([])
            room = PAGE
        groups[-1].append(session)
        room -= counts[session]
    return groups
