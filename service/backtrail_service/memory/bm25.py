"""The best matches by FTS5's BM25, without scoring every match.

Scoring costs a microsecond or two a row, and a common word matches thousands. But a term adds at most
(k1 + 1) times its IDF to a score. So once enough rows with the rarer terms beat all that the commoner
ones can add up to, rows that have only those cannot be among the best. This is MaxScore, and it is exact.
"""

import math
from itertools import accumulate
from typing import NamedTuple

from backtrail_service.memory import rows
from backtrail_service.memory.schema import Connection
from backtrail_service.terms import any_of

_K1 = 1.2
_LEAST_IDF = 1e-6  # FTS5's, for a term that half of the rows have
_WORTH_PRUNING = 5
"""Times as many matches as are wanted."""


class Candidate(NamedTuple):
    rank: float
    """Negative; the lower the better."""
    id: int


def best_by_bm25(db: Connection, terms: list[str], scopes: rows.Scopes, most: int) -> list[Candidate]:
    """The best first, then by id."""
    counts = {term: count for term in terms if (count := _matches(db, term))}
    if not counts:
        return []
    rarest_first = sorted(counts, key=counts.__getitem__)
    totals = list(accumulate(map(counts.__getitem__, rarest_first)))
    taken = next((n for n, total in enumerate(totals, 1) if total >= most), len(totals))
    if totals[-1] < _WORTH_PRUNING * most or 2 * totals[taken - 1] > totals[-1]:
        return _score(db, rarest_first, scopes, most)
    scored = any_of(rarest_first[:taken])
    best = _score(db, rarest_first, scopes, most, scored)
    to_beat = -best[-1].rank if len(best) == most else 0
    (size,) = db.execute("SELECT count(*) FROM terms_docsize").fetchone()
    ceilings = accumulate(_ceiling(counts[term], size) for term in reversed(rarest_first))
    needed = sum(ceiling >= to_beat for ceiling in ceilings)
    if needed > taken:
        best += _score(db, rarest_first, scopes, most, f"({any_of(rarest_first[taken:needed])}) NOT ({scored})")
    return sorted(best)[:most]


def _matches(db: Connection, term: str) -> int:
    return int(db.execute("SELECT count(*) FROM terms WHERE terms MATCH ?", (any_of([term]),)).fetchone()[0])


def _ceiling(matches: int, size: int) -> float:
    return (_K1 + 1) * max(math.log((size - matches + 0.5) / (matches + 0.5)), _LEAST_IDF)


def _score(db: Connection, terms: list[str], scopes: rows.Scopes, most: int, among: str = "") -> list[Candidate]:
    """`among` is an FTS5 query that narrows the rows, and leaves their scores alone."""
    tests, values = ["terms MATCH ?"], [any_of(terms)]
    if among:
        tests.append("+rowid IN (SELECT rowid FROM terms WHERE terms MATCH ?)")  # the plus keeps it one FTS5 query
        values.append(among)
    if scopes is not None and rows.has_others(db, scopes):
        tests.append(f"EXISTS (SELECT 1 FROM memories WHERE id = terms.rowid AND {rows.in_scopes(scopes)})")
        values += scopes
    query = f"SELECT bm25(terms) AS score, rowid FROM terms WHERE {' AND '.join(tests)} ORDER BY score, rowid LIMIT ?"
    return list(map(Candidate._make, db.execute(query, (*values, most))))
