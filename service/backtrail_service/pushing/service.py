"""Joining a hub, and leaving it. A daemon that has joined none makes no connection and keeps no journal."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from backtrail.errors import BacktrailError
from backtrail.membership import Membership
from backtrail_service.errors import InvalidArgumentError, PreconditionError, ServiceError
from backtrail_service.index import OnProgress
from backtrail_service.local.doctor.check import Check, counted
from backtrail_service.local.views import LocalView, LocalViews
from backtrail_service.pushing.link import Connect
from backtrail_service.pushing.listing import changed_sessions
from backtrail_service.pushing.plan import joiner, make_plan, open_view, stored_projects
from backtrail_service.pushing.pusher import Pusher, Standing
from backtrail_service.query.scope import check_scope
from backtrail_service.query.transcripts import list_sessions
from backtrail_service.readers import registry
from backtrail_service.records import Session
from backtrail_service.views import Scope

_ERASED_AT_ONCE = 10_000


class Status(NamedTuple):
    membership: Membership | None
    standing: Standing


class Preview(NamedTuple):
    membership: Membership
    view: LocalView
    sessions: list[Session]


class Departure(NamedTuple):
    membership: Membership | None
    """None if its file could not be read."""
    sessions: int
    """How many were erased, or else how many stay, as far as that is known."""


class PushService:
    def __init__(self, views: LocalViews, connect: Connect) -> None:
        self._views = views
        self._store = views.indexer.store
        self._folder = str(self._store.folder)
        self._connect = connect
        self._changing = asyncio.Lock()
        self._pusher: Pusher | None = None
        self._unreadable = ""
        """Why the membership's file is of no use, if there is one."""
        try:
            if membership := Membership.read(self._folder):
                self._start(membership)
        except BacktrailError as error:
            self._unreadable = str(error)

    async def aclose(self) -> None:
        pusher = self._pusher
        self._pusher = None
        if pusher:
            await pusher.stop()

    @property
    def status(self) -> Status:
        if self._pusher is None:
            return Status(None, Standing("not_joined", problem=self._unreadable))
        return Status(self._pusher.membership, self._pusher.standing)

    def checks(self) -> list[Check]:
        """Return what the doctor says of the hub."""
        membership, standing = self.status
        if membership is None:
            return [Check("hub", "fault", self._folder, standing.problem)] if standing.problem else []
        if standing.problem:
            return [
                Check(
                    "hub", "fault" if standing.state == "refused" else "warning", membership.address, standing.problem
                )
            ]
        saw = f"joined as {membership.machine}; {counted(standing.pending, 'session')} to be sent"
        return [Check("hub", "ok", membership.address, saw)]

    async def preview(self, asked: Membership, on_progress: OnProgress) -> Preview:
        """Return the sessions that joining would send. It makes no connection."""
        _check_limits(asked)
        view = await open_view(self._views, asked, fresh=True, on_progress=on_progress)
        membership = await self._with_projects(asked)
        listing = await self._store.read(changed_sessions, await make_plan(self._views, view, membership))
        return Preview(membership, view, [each for each in await list_sessions(view) if each.id in listing.wanted])

    async def join(self, asked: Membership, on_progress: OnProgress) -> None:
        """Join a hub that takes the token, or change the token and limits of the one that was joined."""
        _check_limits(asked)
        async with self._changing:
            joined = self._pusher.membership if self._pusher else None
            if joined and joined.address != asked.address:
                raise PreconditionError(
                    f"this machine has joined {joined.address}; run `backtrail hub leave` first", "ALREADY_JOINED"
                )
            await self._views.indexer.resolve(joiner(asked))  # a broken config is refused now, and not later
            async with self._connect(asked) as link:
                machine = (await link.held()).machine
            if joined and joined.machine != machine:
                cause = f"this machine has joined as {joined.machine}, and the token is that of {machine}"
                raise PreconditionError(f"{cause}; run `backtrail hub leave` first", "ALREADY_JOINED")
            if asked.projects:  # only the logs tell which ids there are
                await open_view(self._views, asked, on_progress=on_progress)
            membership = await self._with_projects(asked._replace(machine=machine))
            await asyncio.shield(self._replace(membership))

    async def push(self, on_reading: OnProgress, on_pushing: Callable[[Standing], Awaitable[None]]) -> None:
        """Read what is new in the logs, and wait until the hub has it."""
        pusher = self._joined()
        await open_view(self._views, pusher.membership, fresh=True, on_progress=on_reading)
        await pusher.catch_up(on_pushing)

    async def leave(self, erase: bool) -> Departure:
        """Stop pushing, and forget the token. If the hub is to erase and cannot, the machine stays joined."""
        async with self._changing:
            if self._unreadable and not erase:
                await asyncio.shield(self._replace(None))
                return Departure(None, 0)
            pusher = self._joined()
            membership = pusher.membership
            sessions = pusher.standing.sessions
            if erase:
                await self.aclose()
                try:
                    sessions = await self._erase_all(membership)
                except BaseException:
                    self._start(membership)
                    raise
            await asyncio.shield(self._replace(None))
            return Departure(membership, sessions)

    async def _erase_all(self, membership: Membership) -> int:
        erased: set[str] = set()
        try:
            async with self._connect(membership) as link:
                # A push that was cut off may be stored after the first listing.
                while keys := [held.key for held in (await link.held()).sessions if held.key not in erased]:
                    for start in range(0, len(keys), _ERASED_AT_ONCE):
                        await link.erase(keys[start : start + _ERASED_AT_ONCE])
                    erased.update(keys)
        except ServiceError as error:
            advice = "this machine is still joined, and can leave without --erase"
            raise type(error)(f"{error}; {advice}", error.reason, error.details) from None
        return len(erased)

    async def _replace(self, membership: Membership | None) -> None:
        if membership:
            await asyncio.to_thread(membership.write, self._folder)
        else:
            await asyncio.to_thread(Membership.withdraw, self._folder)
        self._unreadable = ""
        await self.aclose()
        if membership:
            self._start(membership)

    def _start(self, membership: Membership) -> None:
        self._pusher = Pusher(self._views, membership, self._connect)

    def _joined(self) -> Pusher:
        if self._pusher is None:
            cause = "this machine has joined no hub; run `backtrail hub join ADDRESS --token-file FILE`"
            raise PreconditionError(self._unreadable or cause, "NOT_JOINED")
        return self._pusher

    async def _with_projects(self, membership: Membership) -> Membership:
        """Make the projects absolute folders, but for those that are given by their ids."""
        ids = {project.id for project in await self._store.read(stored_projects)}
        caller = joiner(membership)
        projects = [
            each if each in ids and not os.path.isabs(each) else caller.absolute(each) for each in membership.projects
        ]
        return membership._replace(projects=tuple(projects))


def _check_limits(membership: Membership) -> None:
    if not all(membership.projects):
        raise InvalidArgumentError("a project must not be empty")
    agents = sorted({root.agent for root in registry.roots() if root.agent})
    check_scope(Scope(joiner(membership), agents=membership.agents, parts=membership.parts), agents)
