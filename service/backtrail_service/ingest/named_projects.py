"""Looking for logs in the projects that stored sessions name."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial

from backtrail_service.readers import registry
from backtrail_service.runtime.threads import JobThreads
from backtrail_service.sources.named import NO_NAMED_LOGS, NamedFolder, NamedLog, NamedLogs, find_named_logs
from backtrail_service.store import catalogue
from backtrail_service.store.store import Store

_PATIENCE_S = 2


class NamedProjects:
    """A call looks only into the folders of sessions that are new. The rescan looks into all."""

    def __init__(self, store: Store, threads: JobThreads) -> None:
        self.found = NO_NAMED_LOGS
        self._store = store
        self._threads = threads
        self._roots = [root for root in registry.roots() if root.in_projects]
        self.agents = {root.agent for root in self._roots}
        """Those whose logs are found in this way."""
        self._seen_commits = -1
        self._last_session = 0
        self._one_at_a_time = asyncio.Lock()
        self._probing: asyncio.Future[set[NamedLog]] | None = None

    async def look(self, stored: Mapping[str, Sequence[str]], everywhere: bool) -> None:
        """Bring `found` up to date. `stored` has the paths in the store, by root."""
        async with self._one_at_a_time:
            commits = self._store.commits
            is_stuck = self._probing is not None and not self._probing.done()
            if is_stuck or (commits == self._seen_commits and not everywhere):
                return
            last, folders = await self._store.read(catalogue.named_folders, 0 if everywhere else self._last_session)
            logs = await self._probe(folders, stored) if folders else set()
            self._seen_commits = commits
            self._last_session = last
            if logs is None:  # the next rescan tries again
                return
            if not everywhere:
                logs |= self.found.logs
            if logs != self.found.logs:
                self.found = NamedLogs(frozenset(logs))

    async def _probe(self, folders: set[NamedFolder], stored: Mapping[str, Sequence[str]]) -> set[NamedLog] | None:
        """Return the logs in the folders; None if a disk does not answer."""
        self._probing = asyncio.ensure_future(self._threads.run(partial(find_named_logs, folders, self._roots, stored)))
        await asyncio.wait([self._probing], timeout=_PATIENCE_S)
        return self._probing.result() if self._probing.done() else None
