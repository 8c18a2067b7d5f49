"""This machine's models and vectors, as a caller manages them."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from pathlib import Path
from typing import NamedTuple

from backtrail_service.meaning import installing
from backtrail_service.meaning.catalogue import Model
from backtrail_service.meaning.folder import LocalModel, ModelError, Models, models_for
from backtrail_service.meaning.installing import Step
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.config import load_config
from backtrail_service.store.store import Store


class ModelStatus(NamedTuple):
    folder: Path
    states: dict[Model, str]
    problem: str
    vectors: int
    vector_share: float


class ModelManager:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._vectors = store.vectors
        self._changing = asyncio.Lock()

    async def status(self, caller: Caller) -> ModelStatus:
        models = await _models_of(caller)
        states = {local.model: await asyncio.to_thread(_state_of, local) for local in models.needed}
        tally = await self._vectors.tally(models)
        share = tally.share_of(self._store.change)
        return ModelStatus(models.folder, states, _problem(models, states), tally.done, share)

    async def install(self, caller: Caller, source: str, network: Mapping[str, str]) -> AsyncGenerator[Step, None]:
        """Install the caller's models, and begin on the vectors."""
        models = await _models_of(caller)
        folder = Path(caller.absolute(source)) if source else None
        async with self._changing, aclosing(installing.install(models, folder, network)) as steps:
            async for step in steps:
                yield step
        self._vectors.start(models)

    async def remove(self, caller: Caller) -> None:
        """Delete the caller's models, and the vectors."""
        models = await _models_of(caller)
        async with self._changing:
            await asyncio.to_thread(installing.remove, models)
            await self._vectors.stop()
            await asyncio.to_thread(self._vectors.discard)

    async def build_vectors(self, caller: Caller) -> AsyncGenerator[Step, None]:
        async with aclosing(self._vectors.complete(await _models_of(caller))) as tallies:
            async for tally in tallies:
                yield Step("Building vectors", tally.done, tally.done + tally.queued)


async def _models_of(caller: Caller) -> Models:
    return models_for(caller, await asyncio.to_thread(load_config, caller))


def _state_of(local: LocalModel) -> str:
    if not local.is_present:
        return "missing"
    return "installed" if local.is_sound() else "damaged"


def _problem(models: Models, states: dict[Model, str]) -> str:
    try:
        models.check()
    except ModelError as error:
        return str(error)
    damaged = [local for local in models.needed if states[local.model] == "damaged"]
    return str(damaged[0].damage_error()) if damaged else ""
