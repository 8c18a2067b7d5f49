"""Pushing to one hub for as long as the daemon runs: following the config, reporting, and reconnecting."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal, NamedTuple

from backtrail.membership import Membership
from backtrail_service.errors import DeniedError, ServiceError, UnauthenticatedError, UnavailableError
from backtrail_service.local.views import LocalView, LocalViews
from backtrail_service.pushing.link import Connect, Link
from backtrail_service.pushing.plan import Plan, adopt, joiner, make_plan, open_view, outdated_sources
from backtrail_service.pushing.reports import source_reports
from backtrail_service.pushing.sync import OUT_OF_STEP, Sync
from backtrail_service.runtime.storage_errors import explained
from backtrail_service.runtime.workers import CORES, WorkerPool
from backtrail_service.sources.config import load_config
from backtrail_service.store.journal import Journal

State = Literal["not_joined", "connecting", "pushing", "up_to_date", "retrying", "refused"]

_WORKERS = max(1, min(CORES // 2, 4))
_TICK_S = 1.5
_PLAN_EVERY_S = 10
_REPORT_EVERY_S = 30
_PROGRESS_EVERY_S = 0.2
_FIRST_RETRY_S = 0.2
_LONGEST_RETRY_S = 30
_REFUSED_RETRY_S = 3600
_STEADY_AFTER_S = 10
"""A connection that lasted this long starts the back-off anew."""
_TOLERATED_MISSTEPS = 3

logger = logging.getLogger(__name__)


class Standing(NamedTuple):
    state: State
    sessions: int = 0
    pending: int = 0
    last_push: float = 0.0
    problem: str = ""


class _PlanChangedError(Exception):
    pass


class Pusher:
    def __init__(self, views: LocalViews, membership: Membership, connect: Connect) -> None:
        self.membership = membership
        self._views = views
        self._store = views.indexer.store
        self._connect = connect
        self._workers = WorkerPool(_WORKERS)
        self._journal = Journal(self._wake_sync)
        self._store.journal = self._journal
        self._sync: Sync | None = None
        """Set while it is connected."""
        self._last = Standing("connecting")
        """As it was when it was last connected."""
        self._failure: ServiceError | None = None
        self._news = asyncio.Event()
        self._restarting = asyncio.Lock()
        self._task = asyncio.create_task(self._keep_pushing())

    @property
    def standing(self) -> Standing:
        if sync := self._sync:
            state: State = "up_to_date" if sync.is_caught_up and not sync.pending else "pushing"
            return Standing(state, sync.sessions, sync.pending, sync.last_push or self._last.last_push)
        if self._failure is None:
            return self._last._replace(state="connecting")
        state = "refused" if _is_refusal(self._failure) else "retrying"
        return self._last._replace(state=state, problem=str(self._failure))

    async def stop(self) -> None:
        async with self._restarting:
            await self._cancel()
        self._store.journal = None
        self._failure = UnavailableError("this machine has left the hub or joined anew, or the daemon is stopping")
        self._tell()
        await self._workers.close()

    async def catch_up(self, on_progress: Callable[[Standing], Awaitable[None]]) -> None:
        """Compare with the hub anew, and wait until it has all that the store has now. Raises the first failure."""
        async with self._restarting:
            if self._store.journal is self._journal:  # else it was stopped
                await self._cancel()
                self._failure = None
                self._task = asyncio.create_task(self._keep_pushing())
        told_at = time.monotonic()
        while not (self._sync and self._sync.is_caught_up):
            if self._failure:
                raise self._failure
            if self._sync and time.monotonic() - told_at >= _PROGRESS_EVERY_S:
                told_at = time.monotonic()
                await on_progress(self.standing)
                continue
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), _PROGRESS_EVERY_S)

    async def _cancel(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _keep_pushing(self) -> None:
        failures = 0
        while True:
            began = time.monotonic()
            failure = await self._push_until_failure()
            if failure is None:
                continue
            failures = 1 if time.monotonic() - began > _STEADY_AFTER_S else failures + 1
            # A request that was cut off may still have been stored, so a misstep or two is no news.
            if failure.reason != OUT_OF_STEP or failures > _TOLERATED_MISSTEPS:
                if str(failure) != str(self._failure):
                    logger.warning("cannot push: %s", failure)
                self._failure = failure
                self._tell()
            await asyncio.sleep(_pause(failure, failures))

    async def _push_until_failure(self) -> ServiceError | None:
        """Return None if it ended because the plan has changed."""
        try:
            await self._push()
        except Exception as error:
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            if isinstance(cause, ServiceError):
                return cause
            if not isinstance(cause, _PlanChangedError):
                logger.error("pushing failed", exc_info=cause)
                unexplained = ServiceError(f"pushing failed ({type(cause).__name__}); the daemon's log has the details")
                return (isinstance(cause, Exception) and explained(cause)) or unexplained
        finally:
            if self._sync:
                self._last = self.standing
                self._sync = None
        return None

    async def _push(self) -> None:
        view = await open_view(self._views, self.membership)
        plan = await make_plan(self._views, view, self.membership)
        if await self._store.read(outdated_sources, plan):
            await self._store.write(adopt, plan)
        follower = _PlanFollower(self._views, self.membership, view, plan)
        async with self._connect(self.membership) as link:
            sync = Sync(self._store, self._journal, self._workers, link, plan)
            await sync.begin()
            await link.report(await source_reports(self._views, view, plan))
            self._sync = sync
            self._failure = None
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(follower.keep_looking())
                tasks.create_task(self._keep_reporting(link, follower))
                await sync.run(follower.check_config, self._tell)

    async def _keep_reporting(self, link: Link, follower: "_PlanFollower") -> None:
        while True:
            await asyncio.sleep(_REPORT_EVERY_S)
            await link.report(await source_reports(self._views, follower.view, follower.plan))

    def _wake_sync(self) -> None:
        if self._sync:
            self._sync.wake()

    def _tell(self) -> None:
        self._news.set()
        self._news = asyncio.Event()


class _PlanFollower:
    """Raises _PlanChangedError when a plan no longer holds."""

    def __init__(self, views: LocalViews, membership: Membership, view: LocalView, plan: Plan) -> None:
        self.view = view
        self.plan = plan
        self._views = views
        self._membership = membership

    async def check_config(self) -> None:
        """Make sure that nothing is sent under masks or exclusions that the user has changed."""
        config = await asyncio.to_thread(load_config, joiner(self._membership))
        is_same = config.mask_patterns == self.plan.mask_patterns and config.exclusions == self.plan.exclusions
        if not is_same or self._views.indexer.store.id != self.plan.store_id:
            await self._views.indexer.resolve(joiner(self._membership), fresh=True)
            raise _PlanChangedError

    async def keep_looking(self) -> None:
        """Do what a waiting caller has done for it, since a hub's callers wait: look for sources, events and states."""
        views = self._views
        sources_revision = views.sources_revision
        planned_at = time.monotonic()
        while True:
            views.note_watcher()
            await views.check_processes(self.view)
            await asyncio.sleep(_TICK_S)
            if sources_revision != views.sources_revision or time.monotonic() - planned_at > _PLAN_EVERY_S:
                sources_revision = views.sources_revision
                planned_at = time.monotonic()
                self.view = await open_view(views, self._membership)
                if await make_plan(views, self.view, self._membership) != self.plan:
                    raise _PlanChangedError


def _is_refusal(failure: ServiceError) -> bool:
    return isinstance(failure, UnauthenticatedError | DeniedError)


def _pause(failure: ServiceError, failures: int) -> float:
    """Return how long to wait. It is random, so that a hub that comes back is not met by all its machines at once."""
    if _is_refusal(failure):
        return _REFUSED_RETRY_S
    longest = min(_FIRST_RETRY_S * 2 ** min(failures - 1, 10), _LONGEST_RETRY_S)
    return random.uniform(longest / 2, longest)
