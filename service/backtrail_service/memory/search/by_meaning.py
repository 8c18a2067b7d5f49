"""Memory search with an embedder.

Memories' vectors are kept only in the daemon's memory: there are few, and a forgotten one then leaves nothing on disk.
"""

import asyncio
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from backtrail_service.errors import ServiceError
from backtrail_service.meaning.inference import Floats
from backtrail_service.meaning.runner import ModelRunner
from backtrail_service.memory.access import Access
from backtrail_service.memory.db import rows
from backtrail_service.memory.db.schema import Connection
from backtrail_service.memory.db.store import MemoryStore
from backtrail_service.memory.model import Memory
from backtrail_service.memory.search import ranking
from backtrail_service.memory.search.ranking import Hit, Ranking
from backtrail_service.redaction.masking import masker
from backtrail_service.results import MeaningUse

_EMBEDDED_AT_ONCE = 64
"""A search waits for this many vectors at most. The rest are made in the background."""
_LEAST_COSINE = 0.25
"""For a memory that has no word of the query."""
_MOST_VECTORS = 50_000


class _Key(NamedTuple):
    """All that a vector depends on."""

    text: str
    mask_patterns: tuple[str, ...]
    is_multilingual: bool


class SearchByMeaning:
    def __init__(self, store: MemoryStore, runner: ModelRunner) -> None:
        self._store = store
        self._runner = runner
        self._vectors: dict[_Key, Floats] = {}
        self._background: asyncio.Task[None] | None = None

    def clear(self) -> None:
        if self._background:
            self._background.cancel()
        self._vectors = {}

    async def improve(self, access: Access, query: str, by_words: Ranking) -> Ranking:
        """Rank by meaning too, if the caller has models that work. Otherwise keep the ranking by words."""
        if not access.models.present:
            return by_words
        try:
            access.models.check()
            access.models.check_language(query)
            return await self._search(access, query, by_words)
        except ServiceError as error:
            return by_words._replace(meaning=MeaningUse(problem=str(error)))

    async def _search(self, access: Access, query: str, by_words: Ranking) -> Ranking:
        (question,) = await self._runner.embed(access.models, [query])
        memories = await self._store.read(_candidates, access, by_words)
        vectors = await self._vectors_of(access, memories)
        shares = await asyncio.to_thread(ranking.shares_of_terms, access, by_words.hits, query)
        hits = []
        for memory, vector in zip(memories, vectors, strict=True):
            cosine = 0.0 if vector is None else max(float(vector @ question), 0.0)
            if memory.id in shares or cosine >= _LEAST_COSINE:
                # Squared, so that words lead when most of them match, and meaning leads when few do.
                hits.append(Hit(memory, (cosine + shares.get(memory.id, 0.0) ** 2) / 2))
        hits.sort(key=lambda hit: -hit.score)
        limit = by_words.limit
        is_truncated = by_words.truncated or len(hits) > limit
        share = np.mean([vector is not None for vector in vectors] or [True])
        return Ranking(hits[:limit], limit, is_truncated, MeaningUse(used=True, vector_share=float(share)))

    async def _vectors_of(self, access: Access, memories: list[Memory]) -> list[Floats | None]:
        if len(self._vectors) > _MOST_VECTORS:
            self.clear()
        _, patterns = access.masker.settings
        keys = [_Key(memory.text, patterns, access.models.is_multilingual) for memory in memories]
        known = self._vectors  # `clear` replaces it, so that what is under way is dropped too
        missing = [key for key in keys if key not in known]
        if first := missing[:_EMBEDDED_AT_ONCE]:
            vectors = await self._runner.embed(access.models, await asyncio.to_thread(_masked, first))
            known.update(zip(first, vectors, strict=True))
        rest = missing[_EMBEDDED_AT_ONCE:]
        if rest and (self._background is None or self._background.done()):
            self._background = asyncio.create_task(self._embed_in_background(access, rest, known))
        return [known.get(key) for key in keys]

    async def _embed_in_background(self, access: Access, keys: list[_Key], known: dict[_Key, Floats]) -> None:
        with suppress(ServiceError):  # the next search meets the same fault, and reports it
            for start in range(0, len(keys), _EMBEDDED_AT_ONCE):
                if batch := [key for key in keys[start : start + _EMBEDDED_AT_ONCE] if key not in known]:
                    texts = await asyncio.to_thread(_masked, batch)
                    known.update(zip(batch, await self._runner.embed_in_background(access.models, texts), strict=True))


def _candidates(db: Connection, access: Access, by_words: Ranking) -> list[Memory]:
    """Return every memory that the caller sees: the best by words, then the rest, the newest first."""
    places = {hit.memory.id: place for place, hit in enumerate(by_words.hits)}
    return sorted(rows.active(db, access.visible), key=lambda memory: places.get(memory.id, len(places)))


def _masked(keys: list[_Key]) -> list[str]:
    return [masker(True, key.mask_patterns).mask(key.text) for key in keys]
