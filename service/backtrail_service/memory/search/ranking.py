"""The search index: FTS5's BM25 picks candidates, and n-gram cosine helps to order them."""

import sqlite3
from contextlib import closing
from typing import NamedTuple

import numpy as np

from backtrail_service.matching.terms import FTS_TOKENIZER, any_of, indexed_text, question_terms
from backtrail_service.memory.access import Access
from backtrail_service.memory.db import rows
from backtrail_service.memory.db.schema import Connection
from backtrail_service.memory.errors import InvalidError
from backtrail_service.memory.model import LONGEST_TEXT, Memory
from backtrail_service.memory.search.bm25 import Candidate, best_by_bm25
from backtrail_service.memory.search.grams import Floats, cosines
from backtrail_service.results import MeaningUse

_CANDIDATES = 200
_CREATE = f"CREATE VIRTUAL TABLE terms USING fts5(words, labels, tokenize = '{FTS_TOKENIZER}')"
# Differs when the way that text becomes terms does, and the index is then built again.
_SAMPLE_TEXT = "parseHTTPHeader snake_case 数据库 かな 한국어 Ｗｉｄｅ café Привет नमस्ते สวัสดี a€b \x1b[1mbold"
_TERMS_SAMPLE = f"{FTS_TOKENIZER}: {indexed_text(_SAMPLE_TEXT)}"


class Hit(NamedTuple):
    memory: Memory
    score: float


class Ranking(NamedTuple):
    hits: list[Hit]
    limit: int
    truncated: bool
    meaning: MeaningUse = MeaningUse()


def search(db: Connection, access: Access, query: str, limit: int, outside_secrets: bool = False) -> Ranking:
    """Return the memories that best match the query. With `outside_secrets`, masked text matches nothing."""
    settings = access.settings
    if not query.strip() or len(query) > LONGEST_TEXT:
        raise InvalidError(f"the query must have from 1 to {LONGEST_TEXT:,} characters")
    limit = min(limit or settings.search_limit, settings.search_limit_max)
    terms = question_terms(query)
    candidates = best_by_bm25(db, terms, access.visible, max(_CANDIDATES, settings.search_limit_max + 1))
    if outside_secrets:
        masked = [access.shown(rows.visible(db, access, each.id)) for each in candidates]
        texts = {memory.id: memory.text for memory in masked}
        # Twice, so that one which matched only by its secret does not show in the scores of the rest.
        matching = {each.id for each in _ranked_among(masked, terms)}
        candidates = _ranked_among([memory for memory in masked if memory.id in matching], terms)
    else:
        texts = rows.texts_by_id(db, [each.id for each in candidates])
    if not candidates:
        return Ranking([], limit, truncated=False)
    ids = [each.id for each in candidates]
    by_grams = cosines(query, [texts[memory_id] for memory_id in ids])
    scores = settings.bm25_weight * _scaled_ranks(candidates) + (1 - settings.bm25_weight) * by_grams
    best_first = np.lexsort((np.array(ids), -scores))
    hits = [Hit(rows.visible(db, access, ids[place]), float(scores[place])) for place in best_first[:limit]]
    return Ranking(hits, limit, truncated=len(ids) > limit)


def shares_of_terms(access: Access, hits: list[Hit], query: str) -> dict[int, float]:
    """Return for each hit's id the share of the query's terms that its masked text and tags hold."""
    terms = question_terms(query)
    shares = {hit.memory.id: 0.0 for hit in hits}
    with closing(_temporary_index([access.shown(hit.memory) for hit in hits])) as db:
        for term in terms:
            for (memory_id,) in db.execute("SELECT rowid FROM terms WHERE terms MATCH ?", (any_of([term]),)):
                shares[memory_id] += 1 / len(terms)
    return shares


def _scaled_ranks(candidates: list[Candidate]) -> Floats:
    """Scale BM25 ranks to run from 0 for the worst to 1 for the best. Where all are equal, each is 1."""
    ranks = [each.rank for each in candidates]
    spread = max(ranks) - min(ranks)
    if not spread:
        return np.ones(len(ranks))
    return (max(ranks) - np.array(ranks, np.float64)) / spread


def _ranked_among(memories: list[Memory], terms: list[str]) -> list[Candidate]:
    """Rank the memories in a temporary index that holds only them."""
    if not memories:
        return []
    with closing(_temporary_index(memories)) as db:
        found = db.execute("SELECT rank, rowid FROM terms WHERE terms MATCH ?", (any_of(terms),))
        return [Candidate(rank, memory_id) for rank, memory_id in found]


def _temporary_index(memories: list[Memory]) -> Connection:
    db = sqlite3.connect(":memory:")
    db.execute(_CREATE)
    for memory in memories:
        index(db, memory)
    return db


def index(db: Connection, memory: Memory) -> None:
    words = indexed_text(memory.text)
    labels = indexed_text(" ".join(memory.tags))
    db.execute("INSERT INTO terms (rowid, words, labels) VALUES (?, ?, ?)", (memory.id, words, labels))


def unindex(db: Connection, memory_id: int) -> None:
    db.execute("DELETE FROM terms WHERE rowid = ?", (memory_id,))


def drop_deleted_terms(db: Connection) -> None:
    """Rebuild the index: FTS5 only marks deleted terms, and keeps them until it merges its segments."""
    db.execute("INSERT INTO terms (terms) VALUES ('rebuild')")


def ensure_index(db: Connection) -> None:
    """Build the index if there is none, or if it was tokenized in another way."""
    if db.execute("SELECT terms FROM counters").fetchone() == (_TERMS_SAMPLE,):
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        db.execute("DROP TABLE IF EXISTS terms")
        db.execute(_CREATE)
        for memory in rows.active(db, None):
            index(db, memory)
        db.execute("UPDATE counters SET terms = ?", (_TERMS_SAMPLE,))
