"""Checks of the logs, and of how well the store follows them."""

import asyncio
import os
import random
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import aclosing

from backtrail_service.ingest.indexer import Indexer
from backtrail_service.ingest.rereading import reread
from backtrail_service.local.doctor.check import Check, counted
from backtrail_service.readers import registry
from backtrail_service.readers.choice import is_opaque
from backtrail_service.runtime.workers import WorkerPool
from backtrail_service.sources.homes import OtherHome, is_away
from backtrail_service.sources.known import closed_folders, places_of
from backtrail_service.sources.listing import holds_logs
from backtrail_service.sources.model import Source
from backtrail_service.sources.stamps import SideStamp, side_stamp
from backtrail_service.store import health
from backtrail_service.store.health import FileState
from backtrail_service.views import View

_TOLERATED_LAG_S = 5
_NEWEST_SAMPLED, _OTHERS_SAMPLED = 10, 30
_LARGEST_SAMPLED = 256 << 20


async def check_lag(indexer: Indexer) -> Check:
    """Look for changes that no file event told of. Call it before anything is refreshed."""
    live = [each for each in indexer.tracked if each.is_live and not each.is_busy]
    where = "the watched sources"
    if not live:
        return Check("lag", "unknown", where, "none is both watched and at rest")
    ages = [time.time() - changed / 1e9 for each in live for changed in await each.unread_changes()]
    if late := [age for age in ages if age > _TOLERATED_LAG_S]:
        saw = f"{counted(len(late), 'file')} changed up to {max(late):.0f} s ago, and no event told of it"
        return Check("lag", "warning", where, saw)
    return Check("lag", "ok", where, f"{counted(sum(each.log_count for each in live), 'file')}, none behind")


def check_watcher(indexer: Indexer) -> Check:
    watcher = indexer.watcher
    if watcher.failure:
        return Check("watcher", "warning", "file events", f"not to be had, so sources are polled: {watcher.failure}")
    saw = f"watching {counted(watcher.folder_count, 'folder')}"
    if guarded := indexer.guards.count:
        saw += f"; calls need not list {counted(guarded, 'source')}"
    return Check("watcher", "ok", "file events", saw)


def check_plugins() -> Iterator[Check]:
    for name, failure in registry.plugins().failures:
        yield Check("plugin", "fault", name, failure)


def check_roots(view: View, known: list[Source], files: list[FileState]) -> Iterator[Check]:
    covered = set(view.coverage.sources)
    by_source = defaultdict(list)
    for file in files:
        by_source[view.sources[file.source]].append(file)
    by_root = defaultdict(list)
    for source in known:
        by_root[source.root].append(source)
    for source in by_root.pop("", ()):
        if source in covered:
            yield _check_yield(view, "source", source.path, by_source[source], is_expected=True)
    if any(source.transient for source in known):
        for source in covered:
            if source.root:
                yield _check_yield(view, "source", source.path, by_source[source], is_expected=False)
        return
    for root in registry.roots():
        if root.agent and not (root.places or root.more_places):
            continue  # what is imported lies in the store alone
        sources = [source for source in by_root[root.name] if source in covered or holds_logs(source)]
        name = f"root {root.name.replace('{}', '*')}"
        closed = list(closed_folders(places_of(root, view.scope.caller)))
        for problem in closed:
            yield Check(name, "warning", problem.path, problem.reason)
        if closed and not sources:
            continue
        if not sources:
            places = places_of(root, view.scope.caller) or [source.path for source in by_root[root.name]]
            yield Check(name, "ok", ", ".join(places) or "no place is set", "no logs")
        elif covered.isdisjoint(sources):
            yield Check(name, "unknown", _common_path(sources), "holds files, but is off or out of scope, and not read")
        else:
            own_files = [file for source in sources for file in by_source[source]]
            yield _check_yield(view, name, _common_path(sources), own_files, is_expected=False)


def check_homes(view: View, homes: Iterable[OtherHome]) -> Iterator[Check]:
    """Say what each of the config's other homes holds. One that is missing has a warning of the config."""
    for home in homes:
        if is_away(home.path):
            continue
        found = [source for source in view.coverage.sources if source.name.endswith(f"@{home.label}")]
        saw = counted(len(found), "source") if found else "no agent's logs in scope"
        yield Check(f"home {home.label}", "ok" if found else "warning", home.path, saw)


def check_files(view: View, files: list[FileState]) -> Iterator[Check]:
    for skipped in view.coverage.skipped:
        yield Check("file", "fault", skipped.problem.path, skipped.problem.reason)
    for file in files:
        path = os.fsdecode(file.path)
        source = view.sources[file.source]
        if file.problem:
            yield Check("file", "fault" if file.has_failed else "warning", path, file.problem)
        elif file.bad_lines:
            yield Check("file", "warning", path, f"{counted(file.bad_lines, 'line')} could not be read")
        elif file.is_generic and file.size and source.agent and registry.readers_for(source.root):
            yield Check("file", "warning", path, f"is not in a shape of {source.agent}, so a generic reader has it")


async def check_sample(indexer: Indexer, files: list[FileState]) -> list[Check]:
    """Read the newest files and some others again, and compare every record with the store's."""
    files = [file for file in files if not file.has_failed and 0 < file.size <= _LARGEST_SAMPLED]
    others = files[_NEWEST_SAMPLED:]
    tracked = {each.id: each for each in indexer.tracked}
    purged = await indexer.store.read(health.purged_identities)
    workers = WorkerPool(1)
    checks = []
    compared = 0
    try:
        for file in files[:_NEWEST_SAMPLED] + random.sample(others, min(len(others), _OTHERS_SAMPLED)):
            path = os.fsdecode(file.path)
            source = tracked[file.source]
            before = await asyncio.to_thread(_stamps, path)
            await asyncio.shield(source.refresh([path]))
            stored = await indexer.store.read(health.stored_digests, file.source, file.path)
            async with aclosing(
                workers.stream(registry.for_worker(reread), source.source, path, source.config.exclusions)
            ) as sessions:
                read = {
                    each.session.slot: each.digests async for each in sessions if each.session.identity not in purged
                }
            if await asyncio.to_thread(_stamps, path) == before:
                compared += 1
                if wrong := sum(len(read.get(slot, set()) ^ stored.get(slot, set())) for slot in {*read, *stored}):
                    checks.append(Check("sample", "fault", path, f"{counted(wrong, 'record')} differ from the store"))
    finally:
        await workers.close()
    where = f"{counted(compared, 'file')} read again"
    if not compared:
        return [Check("sample", "unknown", where, "no file stood still for comparing")]
    return checks or [Check("sample", "ok", where, "every record equals the store's")]


def _stamps(path: str) -> list[SideStamp | None]:
    return [side_stamp(path), side_stamp(f"{path}-wal")]


def _common_path(sources: list[Source]) -> str:
    return os.path.commonpath([source.path for source in sources])


def _check_yield(view: View, name: str, where: str, files: list[FileState], is_expected: bool) -> Check:
    saw = f"{counted(len(files), 'file')}, {counted(sum(file.places for file in files), 'item')}"
    if is_expected and not files:
        return Check(name, "fault", where, f"yields nothing: {saw}")
    # A file that its reader understood and found empty, or left to another form of the same log, has no problem.
    barren = [] if any(file.places for file in files) else [file for file in files if file.size and file.problem]
    if not barren:
        return Check(name, "ok", where, saw)
    if all(not file.has_failed and is_opaque(os.fsdecode(file.path), view.sources[file.source]) for file in barren):
        return Check(name, "warning", where, f"is encrypted or opaque, and cannot be searched: {saw}")
    return Check(name, "fault", where, f"yields nothing: {saw}")
