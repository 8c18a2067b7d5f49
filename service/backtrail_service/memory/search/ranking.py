"""The search index: FTS5's BM25 picks candidates, and n-gram cosine helps to order them."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from backtrail_service.matching.terms import FTS_TOKENIZER, any_of, indexed_text, question_terms
from backtrail_service.memory.access import Access
from backtrail_service.memory.db import rows
from backtrail_service.memory.db.schema import Connection
from backtrail_service.memory.errors import InvalidError
from backtrail_service.memory.model import LONGEST_TEXT, Memory
from backtrail_service.memory.search.bm25 import best_by_bm25
from backtrail_service.memory.search.grams import cosines

_CANDIDATES = 200
_CREATE = f"CREATE VIRTUAL TABLE terms USING fts5(words, labels, tokenize = '{FTS_TOKENIZER}')"
# Differs when the way that text becomes terms does, and the index is then built again.
_SAMPLE_TEXT = "parseHTTPHeader snake_case 数据库 かな 한국어 Ｗｉｄｅ café Привет \x1b[1mbold"
_TERMS_SAMPLE = f"{FTS_TOKENIZER}: {indexed_text(_SAMPLE_TEXT)}"


class Hit(NamedTuple):
    memory: Memory
    score: float


class Ranking(NamedTuple):
    hits: list[Hit]
    limit: int
    truncated: bool


def search(db: Connection, access: Access, query: str, limit: int, outside_secrets: bool = False) -> Ranking:
    settings = access.settings
    if not query.strip() or len(query) > LONGEST_TEXT:
        raise InvalidError(f"the query must have from 1 to {LONGEST_TEXT:,} characters")
    limit, terms = min(limit or settings.search_limit, settings.search_limit_max), question_terms(query)
    candidates: Sequence[tuple[float, int]] = best_by_bm25(
        db, terms, access.visible, max(_CANDIDATES, settings.search_limit_max + 1)
    )
    texts = dict(zip(ids := [n for _, n in candidates], rows.texts(db, ids), strict=True))
    if outside_secrets:
        shown = [access.shown(rows.visible(db, access, n)) for n in texts]
        texts = {memory.id: memory.text for memory in shown}
        # Twice, so that one which matched only by its secret does not show in the scores of the rest.
        matching = {n for _, n in _ranked_among(shown, terms)}
        candidates = _ranked_among([memory for memory in shown if memory.id in matching], terms)
    if not candidates:
        return Ranking([], limit, False)
    ranks, ids = [rank for rank, _ in candidates], [n for _, n in candidates]
    spread = max(ranks) - min(ranks)
    scaled = (max(ranks) - np.array(ranks)) / spread if spread else 1
    scores = settings.bm25_weight * scaled + (1 - settings.bm25_weight) * cosines(query, [texts[n] for n in ids])
    hits = [
        Hit(rows.visible(db, access, ids[n]), float(scores[n])) for n in np.lexsort((np.array(ids), -scores))[:limit]
    ]
    return Ranking(hits, limit, len(ids) > limit)


def _ranked_among(memories: list[Memory], terms: list[str]) -> list[tuple[float, int]]:
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(_CREATE)
        for memory in memories:
            index(db, memory)
        query = "SELECT rank, rowid FROM terms WHERE terms MATCH ?"
        return db.execute(query, (any_of(terms),)).fetchall() if memories else []


def index(db: Connection, memory: Memory) -> None:
    terms = indexed_text(memory.text), indexed_text(" ".join(memory.tags))
    db.execute("INSERT INTO terms (rowid, words, labels) VALUES (?, ?, ?)", (memory.id, *terms))


def unindex(db: Connection, memory_id: int) -> None:
    db.execute("DELETE FROM terms WHERE rowid = ?", (memory_id,))


def drop_deleted_terms(db: Connection) -> None:
    """FTS5 only marks deleted terms, and keeps them until it merges its segments."""
    db.execute("INSERT INTO terms (terms) VALUES ('rebuild')")


def ensure_index(db: Connection) -> None:
    if db.execute("SELECT terms FROM counters").fetchone() == (_TERMS_SAMPLE,):
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        db.execute("DROP TABLE IF EXISTS terms")
        db.execute(_CREATE)
        for memory in rows.active(db, None):
            index(db, memory)
        db.execute("UPDATE counters SET terms = ?", (_TERMS_SAMPLE,))
