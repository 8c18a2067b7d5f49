"""The documents from which a question is ranked, and which of them hold each term.

A small scope is listed whole, and ranks as a local store does. Of a larger one, the cluster's BM25 proposes sessions.
Only their documents that hold a term are listed. The messages between those are estimated, and the rest of the scope
is known only by its counts. So the gateway's work has a bound, whatever the cluster holds.
"""

import asyncio
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from backtrail_service.hub.opensearch import ids
from backtrail_service.hub.opensearch.connection import Json
from backtrail_service.hub.opensearch.queries import all_of, among, among_ids, equals
from backtrail_service.hub.opensearch.search.corpus import NEWEST_FIRST, Candidate, Corpus
from backtrail_service.hub.opensearch.search.fields import CONVERSATION, RANKED_AS, TEXT_BYTES, TOOL_TEXT, WORDS
from backtrail_service.ranking.postings import DOCUMENT, Counts, Postings, Unlisted

MOST_DOCUMENTS = 4000
MOST_SESSIONS = 1000
_FEWEST_SESSIONS = 100
_LONGEST_GAP = 4
"""In messages. A longer one parts two hits no further, since no window reaches across it."""
_MOST_STAND_INS = 100_000

_IS_CONVERSATION = equals(RANKED_AS, CONVERSATION)
_IS_TOOL_TEXT = equals(RANKED_AS, TOOL_TEXT)
_SORT = ["_score", RANKED_AS, *NEWEST_FIRST]


class Sample(NamedTuple):
    postings: Postings
    """A document's record is its position here."""
    candidates: list[Candidate | None]
    """For each document. None for one that only stands in for a message."""
    is_partial: bool
    """More sessions may hold a term."""


class _Document(NamedTuple):
    candidate: Candidate | None
    length: float
    is_tool: bool = False
    terms: Sequence[int] = ()


class _Listed(NamedTuple):
    candidate: Candidate
    is_tool: bool
    terms: list[int]

    @classmethod
    def of_hit(cls, hit: Json) -> "_Listed":
        terms = [int(name) for name in hit.get("matched_queries", ())]
        return cls(Candidate.of_hit(hit), is_tool=hit["sort"][1] == TOOL_TEXT, terms=terms)

    @property
    def document(self) -> _Document:
        return _Document(self.candidate, self.candidate.size, self.is_tool, self.terms)


class _Conversation(NamedTuple):
    """All of a session's selected messages."""

    messages: int
    mean_length: float
    messages_a_place: float


def in_scope(corpus: Corpus) -> Json:
    """Select the documents that a ranked search covers."""
    return all_of(corpus.selection.of_records, among(RANKED_AS, [CONVERSATION, TOOL_TEXT]))


def with_terms(scope: Json, terms: Sequence[str], at_least: int) -> Json:
    """Score documents by their terms. Each hit names those that it holds, by their numbers."""
    holding = [
        {"match": {WORDS: {"query": term, "operator": "and", "_name": str(number)}}}
        for number, term in enumerate(terms)
    ]
    return {"bool": {"filter": scope, "should": holding, "minimum_should_match": at_least}}


async def take_sample(corpus: Corpus, scope: Json, terms: Sequence[str], wanted: int) -> Sample:
    """Return what is needed to find the best `wanted` sessions, or as many as may be if that is 0."""
    counted = await corpus.search({"query": scope, "size": 0, "track_total_hits": MOST_DOCUMENTS + 1})
    if counted["hits"]["total"]["value"] > MOST_DOCUMENTS:
        return await _estimate(corpus, scope, terms, wanted)
    hits = await corpus.hits({"query": with_terms(scope, terms, at_least=0), "sort": _SORT, "size": MOST_DOCUMENTS})
    sessions = [[each.document for each in listed] for listed in _by_session(hits)]
    return _sample(sessions, len(terms), is_partial=False)


async def _estimate(corpus: Corpus, scope: Json, terms: Sequence[str], wanted: int) -> Sample:
    most = min(max(2 * wanted, _FEWEST_SESSIONS), MOST_SESSIONS) if wanted else MOST_SESSIONS
    body = {"query": with_terms(scope, terms, at_least=1), "sort": _SORT}
    best = await corpus.hits(body | {"collapse": {"field": "session"}, "size": most})
    if not best:
        return _sample([], len(terms), is_partial=False)
    proposed = all_of(scope, among_ids("session", (Candidate.of_hit(hit).id.session for hit in best)))
    hits, conversations, counts = await asyncio.gather(
        corpus.hits({"query": with_terms(proposed, terms, at_least=1), "sort": _SORT, "size": MOST_DOCUMENTS}),
        _conversations(corpus, proposed),
        _counts(corpus, scope, terms),
    )
    sessions = [
        _with_stand_ins(listed, conversations.get(listed[0].candidate.id.session), _MOST_STAND_INS // len(best))
        for listed in _by_session(best + hits)
    ]
    sample = _sample(sessions, len(terms), is_partial=len(best) == most)
    unlisted = Unlisted.beside(sample.postings, whole=counts[0], by_term=counts[1:])
    return sample._replace(postings=sample.postings._replace(unlisted=unlisted))


def _by_session(hits: list[Json]) -> list[list[_Listed]]:
    """Return each session's documents in order. The latest session is last, which wins it a tie."""
    distinct = {each.candidate.id: each for each in map(_Listed.of_hit, hits)}.values()
    in_order = sorted(distinct, key=lambda each: (each.candidate.id.session, each.candidate.place, each.candidate.id))
    sessions = [list(group) for _, group in groupby(in_order, lambda each: each.candidate.id.session)]
    return sorted(sessions, key=lambda listed: listed[-1].candidate.instant)


def _with_stand_ins(listed: list[_Listed], conversation: _Conversation | None, most: int) -> list[_Document]:
    """Put messages of the session's mean length between its hits, by how far apart they are, and after them."""
    if conversation is None:
        return [each.document for each in listed]
    stand_in = _Document(None, conversation.mean_length)
    messages: list[_Document] = []
    last_place = None
    for each in listed:
        if each.is_tool:
            continue
        if last_place is not None:
            gap = round((each.candidate.place - last_place) * conversation.messages_a_place) - 1
            messages += [stand_in] * min(gap, _LONGEST_GAP)
        messages.append(each.document)
        last_place = each.candidate.place
    messages += [stand_in] * min(conversation.messages - len(messages), most)
    return messages + [each.document for each in listed if each.is_tool]


def _sample(sessions: list[list[_Document]], term_count: int, is_partial: bool) -> Sample:
    rows: list[tuple[int, int, float, bool]] = []
    candidates = []
    by_term: list[list[int]] = [[] for _ in range(term_count)]
    for session, documents in enumerate(sessions, 1):
        for document in documents:
            for term in document.terms:
                by_term[term].append(len(rows))
            rows.append((len(rows), session, document.length, document.is_tool))
            candidates.append(document.candidate)
    postings = Postings(np.array(rows, DOCUMENT), [np.array(numbers, np.int64) for numbers in by_term])
    return Sample(postings, candidates, is_partial)


async def _conversations(corpus: Corpus, proposed: Json) -> dict[int, _Conversation]:
    measures = {"length": {"avg": {"field": TEXT_BYTES}}, "places": {"stats": {"field": "place"}}}
    by_session = {"terms": {"field": "session", "size": MOST_SESSIONS}, "aggs": measures}
    body = {"query": all_of(proposed, _IS_CONVERSATION), "size": 0, "aggs": {"sessions": by_session}}
    return {
        ids.number(bucket["key"]): _Conversation(
            messages=bucket["doc_count"],
            mean_length=bucket["length"]["value"],
            messages_a_place=bucket["doc_count"] / (bucket["places"]["max"] - bucket["places"]["min"] + 1),
        )
        for bucket in (await corpus.search(body))["aggregations"]["sessions"]["buckets"]
    }


async def _counts(corpus: Corpus, scope: Json, terms: Sequence[str]) -> list[Counts]:
    """Return the counts of the whole scope, and then those of each term."""
    measures = {"sessions": {"cardinality": {"field": "session"}}, "bytes": {"sum": {"field": TEXT_BYTES}}}
    kinds = {"messages": {"filter": _IS_CONVERSATION, "aggs": measures}, "tools": {"filter": _IS_TOOL_TEXT}}
    holders = [all_of(), *({"match": {WORDS: {"query": term, "operator": "and"}}} for term in terms)]
    body = {"query": scope, "size": 0, "aggs": {"terms": {"filters": {"filters": holders}, "aggs": kinds}}}
    return [
        Counts(
            sessions=bucket["messages"]["sessions"]["value"],
            messages=bucket["messages"]["doc_count"],
            message_bytes=bucket["messages"]["bytes"]["value"],
            tool_records=bucket["tools"]["doc_count"],
        )
        for bucket in (await corpus.search(body))["aggregations"]["terms"]["buckets"]
    ]
