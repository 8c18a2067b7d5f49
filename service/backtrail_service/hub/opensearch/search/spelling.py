"""Finding the word that was meant, among those that the caller's own records hold.

The cluster's terms are all machines', so they merely propose records. What is returned is a word of a selected record,
which its machine has masked.
"""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence

from backtrail_service.hub.opensearch.queries import all_of, within
from backtrail_service.hub.opensearch.search.corpus import NEWEST_FIRST, Candidate, Corpus
from backtrail_service.hub.opensearch.search.fields import TEXT_BYTES, WORDS
from backtrail_service.hub.opensearch.search.sample import in_scope
from backtrail_service.matching.identifiers import joined
from backtrail_service.matching.terms import indexed_text
from backtrail_service.ranking.spelling import LARGEST_RECORD, likeliest, most_slips, near_words
from backtrail_service.records import StoredRecord

_RECORDS_READ = 30
_TERMS_PROPOSED = 200


async def respell(corpus: Corpus, words: Sequence[str]) -> dict[str, str]:
    """Return the likeliest spelling of each word that is a slip or two from one in the selected records."""
    spellings = {}
    for word in words:
        records = await corpus.read(await _with_similar_terms(corpus, word))
        if popularity := await asyncio.to_thread(_popularity, word, records.values()):
            spellings[word] = likeliest(word, popularity)
    return spellings


async def _with_similar_terms(corpus: Corpus, word: str) -> list[Candidate]:
    term = joined(word)
    if len(term) < 2 or indexed_text(term).split() != [term]:
        return []
    similar = {"query": term, "analyzer": "words", "fuzziness": most_slips(word), "max_expansions": _TERMS_PROPOSED}
    scope = all_of(in_scope(corpus), within(TEXT_BYTES, lte=LARGEST_RECORD))
    query = {"bool": {"filter": scope, "must": {"match": {WORDS: similar}}}}
    hits = await corpus.hits({"query": query, "sort": ["_score", *NEWEST_FIRST], "size": _RECORDS_READ})
    return list(map(Candidate.of_hit, hits))


def _popularity(word: str, records: Iterable[StoredRecord]) -> Counter[str]:
    """Return how many of the records hold each word that is near this one."""
    texts = (stored.text.decode(errors="replace") for stored in records)
    return Counter(near for text in texts for near in near_words(word, text))
