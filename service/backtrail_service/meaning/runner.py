"""The workers that hold the models. They start on demand and leave when idle, so the daemon itself stays small."""

from collections.abc import Callable, Sequence
from contextlib import aclosing
from typing import Any

import numpy as np

from backtrail_service.meaning import inference
from backtrail_service.meaning.folder import LocalModel, Models
from backtrail_service.meaning.inference import Floats, Text
from backtrail_service.runtime.workers import CORES, WorkerPool

LONGEST_TEXT = 1000
"""In characters. An embedder reads no more than this."""

_THREADS = min(CORES, 4)
_KEPT_FOR_QUESTIONS_S = 300


class ModelRunner:
    """Questions have a worker to themselves, so that none waits behind background work. All raise ModelError."""

    def __init__(self) -> None:
        self._for_questions = WorkerPool(1, idle_s=_KEPT_FOR_QUESTIONS_S)
        self._for_background = WorkerPool(1)
        self._for_bulk = WorkerPool(1)  # apart, since only root can raise a priority again

    async def aclose(self) -> None:
        """End the workers. A later call starts new ones."""
        await self._for_questions.close()
        await self._for_background.close()
        await self._for_bulk.close()

    async def embed(self, models: Models, texts: Sequence[str]) -> Floats:
        """Return a unit vector for each text."""
        return _unit(await _call(self._for_questions, inference.run, models.embedder, _cut(texts), _THREADS))

    async def embed_in_background(self, models: Models, texts: Sequence[str]) -> Floats:
        """Like `embed`, on one core and at the lowest priority."""
        work = inference.run_at_low_priority
        return _unit(await _call(self._for_background, work, models.embedder, _cut(texts), threads=1))

    async def embed_in_bulk(self, models: Models, texts: Sequence[str]) -> Floats:
        """Like `embed`, for long work that someone waits for. It holds up no question."""
        return _unit(await _call(self._for_bulk, inference.run, models.embedder, _cut(texts), _THREADS))

    async def judge(self, models: Models, question: str, passages: Sequence[str]) -> Floats:
        """Return a logit for each passage: how well it answers the question."""
        pairs = [(question[:LONGEST_TEXT], passage) for passage in passages]
        logits = await _call(self._for_questions, inference.run, models.reranker, pairs, _THREADS)
        return logits.ravel()


async def _call(
    pool: WorkerPool, work: Callable[..., Any], local: LocalModel, texts: Sequence[Text], threads: int
) -> Floats:
    async with aclosing(pool.stream(work, local, texts, threads)) as results:
        outputs: list[Floats] = [each async for each in results]
    return outputs[0]


def _cut(texts: Sequence[str]) -> list[str]:
    return [text[:LONGEST_TEXT] for text in texts]


def _unit(vectors: Floats) -> Floats:
    units: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return units
