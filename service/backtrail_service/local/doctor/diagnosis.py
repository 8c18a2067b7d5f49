"""Running the checks, on demand and once a day."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import aiofiles
import aiofiles.os

from backtrail_service.errors import PreconditionError
from backtrail_service.index import OnProgress
from backtrail_service.local.doctor import data, logs, reach
from backtrail_service.local.doctor.check import Check
from backtrail_service.local.views import LocalViews
from backtrail_service.runtime.storage_errors import STORE_ERRORS
from backtrail_service.sources.caller import Caller
from backtrail_service.store import catalogue, health
from backtrail_service.views import Coverage, Scope

_DAY_S = 24 * 3600
_CLOCK_READ_EVERY_S = 600  # a sleep of a day would not count the hours that a laptop is shut
_STAMP_FILE = "checked"

logger = logging.getLogger(__name__)


async def diagnose(
    views: LocalViews,
    scope: Scope,
    deep: bool = False,
    repair: Callable[[], Awaitable[None]] | None = None,
    on_progress: OnProgress | None = None,
) -> tuple[list[Check], Coverage]:
    """Run the checks, after `repair` if that is given."""
    indexer = views.indexer
    store = indexer.store
    checks = [await logs.check_lag(indexer)]
    if repair:
        data.make_private(store.folder)
        await repair()
        checks.append(Check("repair", "ok", store.path, "indexes and totals were rebuilt, and the logs read again"))
    coverage = Coverage(sources=[], skipped=[])
    try:
        found, coverage = await _check_logs(views, replace(scope, fresh=True), deep, on_progress)
        checks += found
    except (PreconditionError, *STORE_ERRORS) as error:
        if isinstance(error, PreconditionError):
            checks.append(Check("config", "fault", error.details.get("path", ""), str(error)))
        checks.append(Check("roots", "unknown", "nowhere", f"could not be looked at: {error}"))
    checks += logs.check_plugins()
    checks.append(logs.check_watcher(indexer))
    checks += await asyncio.to_thread(data.check_folder, store.folder)
    checks += await store.read(data.check_store, store, deep)
    return checks, coverage


async def last_daily_check(folder: Path) -> float:
    """Return the time of the last daily check, or 0 if there has been none."""
    with suppress(FileNotFoundError):
        return await aiofiles.os.path.getmtime(folder / _STAMP_FILE)
    return 0


async def check_daily(views: LocalViews) -> None:
    store = views.indexer.store
    while True:
        if abs(time.time() - await last_daily_check(store.folder)) >= _DAY_S:
            try:
                await views.indexer.rescan()
                checks, _ = await diagnose(views, Scope(Caller.of()))
                for check in checks:
                    if check.status == "fault":
                        logger.warning("the daily check found a fault: %s %s", check.where, check.saw)
                async with aiofiles.open(store.folder / _STAMP_FILE, "wb"):
                    pass  # emptying the file sets its time
                if await store.read(store.ranked.postings.has_remains):
                    await asyncio.to_thread(store.ranked.discard)
            except Exception:
                logger.exception("the daily check failed")
        await asyncio.sleep(_CLOCK_READ_EVERY_S)


async def _check_logs(
    views: LocalViews, scope: Scope, deep: bool, on_progress: OnProgress | None
) -> tuple[list[Check], Coverage]:
    view = await views.open(scope, on_progress, may_be_empty=True)
    config = view.resolved.config
    files = await views.indexer.store.read(health.file_states, view.filter.sources)
    inherited = set(view.resolved.inherited)
    files = [file for file in files if view.sources[file.source] not in inherited]
    saw = "is valid" if await aiofiles.os.path.exists(config.path) else "does not exist, so the defaults hold"
    checks = [
        Check("config", "ok", config.path, saw),
        *(Check("config", "warning", config.path, warning) for warning in config.warnings),
        *await asyncio.to_thread(list, logs.check_roots(view, view.resolved.sources, files)),
        *await asyncio.to_thread(list, logs.check_homes(view, config.homes)),
        *logs.check_files(view, files),
    ]
    if not any(source.transient for source in view.resolved.sources):
        store = views.indexer.store
        session_counts = await store.read(catalogue.session_counts)
        checks += await asyncio.to_thread(list, reach.check_reach(store, view.resolved, session_counts))
    if not view.coverage.sources:
        checks.append(Check("logs", "warning", "every root", "none was found"))
    if deep:
        checks += await logs.check_sample(views.indexer, files)
    return checks, await view.full_coverage()
