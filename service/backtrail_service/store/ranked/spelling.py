"""Finding the word that was meant, among those that the caller's own records hold.

The index has only stems, and has those of all callers. So it merely proposes. What is returned is a word as a selected
record spells it, after masking.
"""

import string
from collections import Counter
from collections.abc import Sequence

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA, JaroWinkler

from backtrail_service.matching.identifiers import joined
from backtrail_service.matching.terms import indexed_text
from backtrail_service.ranking.spelling import LARGEST_RECORD, likeliest, near_words, plain
from backtrail_service.redaction.masking import Masker
from backtrail_service.store.ranked.documents import selected
from backtrail_service.store.ranked.postings import PostingsFile
from backtrail_service.store.read import reading
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import Selection

_SIMILAR_STEMS = 40
_TERMS_READ = 12
_RECORDS_A_TERM = 3


def respell(
    db: Connection, postings: PostingsFile, selection: Selection, words: Sequence[str], masker: Masker
) -> dict[str, str]:
    """Return the likeliest spelling of each word that is a slip or two from one in the selected records."""
    proposed = {word: _proposals(postings, joined(word)) for word in words}
    terms = list(dict.fromkeys(term for its_terms in proposed.values() for term in its_terms))
    found = postings.look_up(db, terms)
    is_readable = selected(db, selection, found.documents) & (found.documents["length"] <= LARGEST_RECORD)
    holders = {term: numbers[is_readable[numbers]] for term, numbers in zip(terms, found.by_term, strict=True)}
    spellings = {}
    for word, its_terms in proposed.items():
        popularity: Counter[str] = Counter()
        for term in [term for term in its_terms if len(holders[term])][:_TERMS_READ]:
            newest = np.sort(found.documents["record"][holders[term][-_RECORDS_A_TERM:]])
            for stored in reading.by_row_id(db, selection, newest.tolist()):
                for near in near_words(word, masker.mask_bytes(stored.text).decode(errors="replace")):
                    if OSA.distance(plain(joined(near))[: len(term)], term) <= 1:  # a stem may end otherwise
                        popularity[near] = max(popularity[near], len(holders[term]))
        if popularity:
            spellings[word] = likeliest(word, popularity)
    return spellings


def _proposals(postings: PostingsFile, word: str) -> list[str]:
    """Return terms that the word may be a slip for. Reading all stems is slow, so other first letters are guessed."""
    word = plain(word)
    if len(word) < 2 or indexed_text(word).split() != [word]:
        return []
    stems = postings.stems_from(word[0])
    similar = process.extract(word, stems, scorer=JaroWinkler.similarity, limit=_SIMILAR_STEMS, score_cutoff=0.75)
    other_starts = [word[1:], word[1] + word[0] + word[2:]]
    other_starts += (letter + rest for letter in string.ascii_lowercase for rest in (word, word[1:]))
    return [*other_starts, *(stem for stem, _, _ in similar)]
