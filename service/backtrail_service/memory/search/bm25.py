"""The best matches by FTS5's BM25, without scoring every match.

Scoring costs a microsecond or two a row, and a common word matches thousands. But a term adds at most
(k1 + 1) times its IDF to a score. So once enough rows with the rarer terms beat all that the commoner
ones can add up to, rows that have only those cannot be among the best. This is MaxScore, and it is exact.
Among 10,000 memories it saves about 5 ms of a typical query's 13 ms in FTS5, and nothing if every term is common.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from backtrail_service.matching.terms import any_of
from backtrail_service.memory.db import rows
from backtrail_service.memory.db.schema import Connection

_K1 = 1.2
_LEAST_IDF = 1e-6  # FTS5's, for a term that half of the rows have
_FIRST_SHARE = 0.2  # of the matches: trying the rarer terms first costs too much if they have more


class Candidate(NamedTuple):
    rank: float
    """Negative; the lower the better."""
    id: int


def best_by_bm25(db: Connection, terms: list[str], scopes: rows.Scopes, limit: int) -> list[Candidate]:
    """Return the best matches of any of the terms, by rank and then by id."""
    counts = {term: _count_matches(db, term) for term in terms}
    rarest_first = sorted((term for term in counts if counts[term]), key=counts.__getitem__)
    if not rarest_first:
        return []
    (row_count,) = db.execute("SELECT count(*) FROM terms_docsize").fetchone()
    running_totals = list(accumulate(counts[term] for term in rarest_first))
    most_matches = min(running_totals[-1], row_count)

    # Try the fewest rare terms that could fill the limit.
    tried = min(bisect_left(running_totals, limit) + 1, len(rarest_first))
    if running_totals[tried - 1] > _FIRST_SHARE * most_matches:
        return _score(db, rarest_first, scopes, limit)
    best = _score(db, rarest_first, scopes, limit, among=rarest_first[:tried])

    # A term is needed if a row with only it and commoner terms could beat the last of those.
    score_to_beat = -best[-1].rank if len(best) == limit else 0
    ceilings = accumulate(_ceiling(counts[term], row_count) for term in reversed(rarest_first))
    needed = sum(ceiling >= score_to_beat for ceiling in ceilings)
    if needed <= tried:
        return best
    if running_totals[needed - 1] < most_matches:
        return _score(db, rarest_first, scopes, limit, among=rarest_first[:needed])
    return _score(db, rarest_first, scopes, limit)


def _count_matches(db: Connection, term: str) -> int:
    return int(db.execute("SELECT count(*) FROM terms WHERE terms MATCH ?", (any_of([term]),)).fetchone()[0])


def _ceiling(matches: int, row_count: int) -> float:
    """Return the most that a term with so many matches can add to a score."""
    return (_K1 + 1) * max(math.log((row_count - matches + 0.5) / (matches + 0.5)), _LEAST_IDF)


def _score(
    db: Connection, terms: list[str], scopes: rows.Scopes, limit: int, among: Sequence[str] = ()
) -> list[Candidate]:
    """Return the best rows by all the terms. With `among`, only rows that have one of those are scored."""
    conditions = ["terms MATCH ?"]
    values = [any_of(terms)]
    if among:
        # The plus keeps it one FTS5 query.
        conditions.append("+rowid IN (SELECT rowid FROM terms WHERE terms MATCH ?)")
        values.append(any_of(list(among)))
    if scopes is not None and rows.has_others(db, scopes):
        conditions.append(f"EXISTS (SELECT 1 FROM memories WHERE id = terms.rowid AND {rows.in_scopes(scopes)})")
        values += scopes
    where = " AND ".join(conditions)
    query = f"SELECT bm25(terms) AS score, rowid FROM terms WHERE {where} ORDER BY score, rowid LIMIT ?"
    return list(map(Candidate._make, db.execute(query, (*values, limit))))
