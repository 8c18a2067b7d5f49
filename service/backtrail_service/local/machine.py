"""What only a machine with logs can be asked."""

import asyncio
import os
from collections.abc import Callable
from typing import NamedTuple

from backtrail_service.index import OnProgress
from backtrail_service.local import purge
from backtrail_service.local.doctor import diagnosis
from backtrail_service.local.doctor.check import Check
from backtrail_service.local.locate import Located, locate
from backtrail_service.local.models import ModelManager
from backtrail_service.local.views import LocalViews
from backtrail_service.records import Session
from backtrail_service.runtime.own_files import OwnFiles
from backtrail_service.sources.caller import Caller
from backtrail_service.views import Coverage, Scope, View


class Measure(NamedTuple):
    name: str
    meaning: str
    read: Callable[[], float]


class Diagnosis(NamedTuple):
    checks: list[Check]
    coverage: Coverage
    last_daily_check: float


class Machine:
    def __init__(self, views: LocalViews, files: OwnFiles) -> None:
        self.views = views
        self.files = files
        self.models = ModelManager(views.indexer.store)
        self._indexer = views.indexer
        self._store = views.indexer.store

    async def locate(self, caller: Caller) -> Located:
        return await locate(self._indexer, caller)

    async def with_every_stored_source(self, view: View) -> View:
        return await purge.with_every_stored_source(self._store, view)

    async def purge(self, view: View, before: int | None, archived: bool, dry_run: bool) -> list[Session]:
        return await purge.purge(self._store, view, before, archived, dry_run)

    async def diagnose(self, scope: Scope, deep: bool, repair: bool, on_progress: OnProgress) -> Diagnosis:
        mend = self._repair if repair else None
        checks, coverage = await diagnosis.diagnose(self.views, scope, deep, mend, on_progress)
        checks += await asyncio.to_thread(_check_wiring, scope.caller)
        return Diagnosis(checks, coverage, await diagnosis.last_daily_check(self._store.folder))

    def measures(self) -> list[Measure]:
        """Return what there is to monitor."""
        indexer = self._indexer

        def unread_bytes() -> int:
            return sum(each.total_bytes - each.done_bytes for each in indexer.tracked)

        return [
            Measure(
                "log_files", "Log files that are followed.", lambda: sum(each.log_count for each in indexer.tracked)
            ),
            Measure("unread_bytes", "Bytes being indexed.", unread_bytes),
            Measure("change_number", "Records added, replaced or removed so far.", lambda: self._store.change),
            Measure("store_bytes", "Size of the store's main file.", lambda: os.path.getsize(self._store.path)),
            Measure("polling", "1 if file events are not to be had.", lambda: bool(indexer.watcher.failure)),
        ]

    async def _repair(self) -> None:
        """Repair the store, to the end even if the caller leaves."""

        async def repair() -> None:
            with self.files.replacing(*self._store.vital_files):
                await self._indexer.repair()

        await asyncio.shield(repair())


def _check_wiring(caller: Caller) -> list[Check]:
    from backtrail_service.local.doctor.wiring import check_wiring  # its editors would slow the daemon's start

    return check_wiring(caller)
