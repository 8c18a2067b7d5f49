"""The best matches by FTS5's BM25, without scoring every match.

Scoring costs a microsecond or two a row, and a common word matches thousands. But a term adds at most
(k1 + 1) times its IDF to a score. So once enough rows with the rarer terms beat all that the commoner
ones can add up to, rows that have only those cannot be among the best. This is MaxScore, and it is exact.
"""

import math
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


def best_by_bm25(db: Connection, terms: list[str], scopes: rows.Scopes, most: int) -> list[Candidate]:
    """The best first, then by id."""
    counts = {term: count for term in terms if (count := _matches(db, term))}
    if not counts:
        return []
    (size,) = db.execute("SELECT count(*) FROM terms_docsize").fetchone()
    rarest_first = sorted(counts, key=counts.__getitem__)
    totals = list(accumulate(map(counts.__getitem__, rarest_first)))
    matches = min(totals[-1], size)
    taken = next((n for n, total in enumerate(totals, 1) if total >= most), len(totals))
    if totals[taken - 1] > _FIRST_SHARE * matches:
        return _score(db, rarest_first, scopes, most)
    best = _score(db, rarest_first, scopes, most, rarest_first[:taken])
    to_beat = -best[-1].rank if len(best) == most else 0
    ceilings = accumulate(_ceiling(counts[term], size) for term in reversed(rarest_first))
    needed = sum(ceiling >= to_beat for ceiling in ceilings)
    if needed <= taken:
        return best
    return _score(db, rarest_first, scopes, most, rarest_first[:needed] if totals[needed - 1] < matches else ())


def _matches(db: Connection, term: str) -> int:
    return int(db.execute("SELECT count(*) FROM terms WHERE terms MATCH ?", (any_of([term]),)).fetchone()[0])


def _ceiling(matches: int, size: int) -> float:
    return (_K1 + 1) * max(math.log((size - matches + 0.5) / (matches + 0.5)), _LEAST_IDF)


def _score(
    db: Connection, terms: list[str], scopes: rows.Scopes, most: int, among: Sequence[str] = ()
) -> list[Candidate]:
    """With `among`, only rows that have one of those terms, but still scored by all."""
    tests, values = ["terms MATCH ?"], [any_of(terms)]
    if among:
        tests.append("+rowid IN (SELECT rowid FROM terms WHERE terms MATCH ?)")  # the plus keeps it one FTS5 query
        values.append(any_of(list(among)))
    if scopes is not None and rows.has_others(db, scopes):
        tests.append(f"EXISTS (SELECT 1 FROM memories WHERE id = terms.rowid AND {rows.in_scopes(scopes)})")
        values += scopes
    query = f"SELECT bm25(terms) AS score, rowid FROM terms WHERE {' AND '.join(tests)} ORDER BY score, rowid LIMIT ?"
    return list(map(Candidate._make, db.execute(query, (*values, most))))
