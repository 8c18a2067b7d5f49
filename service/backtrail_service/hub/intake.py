"""Taking what machines push."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from typing import NamedTuple

from backtrail_service.deltas import SessionDelta, SourceReport
from backtrail_service.errors import ExhaustedError
from backtrail_service.hub.engine import Contact, Engine
from backtrail_service.hub.limits import LARGEST_REQUEST, SMALL_REQUEST, RateLimit, Turns, busy

_SMALL_AT_ONCE = 2 << 20
_LARGE_AT_ONCE = 6 << 20
"""Parsed, a request takes several times its size."""
_MOST_IN_MEMORY = 32 << 20
_LONGEST_WAIT_S = 60
_NOTE_CONTACT_EVERY_S = 30


class Push(NamedTuple):
    deltas: Sequence[SessionDelta]
    erasures: Sequence[str]
    report: tuple[SourceReport, ...] | None


class _Noted(NamedTuple):
    at: float
    report_hash: int


class Intake:
    def __init__(self, engine: Engine, bytes_per_s: float) -> None:
        self.room = Turns(_MOST_IN_MEMORY)
        self._engine = engine
        self._rate = RateLimit(bytes_per_s)
        self._small_turns = Turns(_SMALL_AT_ONCE)
        self._large_turns = Turns(_LARGE_AT_ONCE)
        self._noted: dict[str, _Noted] = {}

    @asynccontextmanager
    async def room_for(self, machine: str, size: int, has_come: bool) -> AsyncIterator[None]:
        """Hold memory for a request, or refuse it at once. One that was only announced can wait for that."""
        if size > LARGEST_REQUEST:
            limit = f"{LARGEST_REQUEST >> 20} MiB"
            raise ExhaustedError(f"a push of {size:,} bytes is over the hub's limit of {limit}", "PUSH_TOO_LARGE")
        is_small = size <= SMALL_REQUEST
        if has_come and not is_small and not self.room.is_free_for(size):
            raise busy()
        self._rate.take(machine, size)
        async with nullcontext() if is_small else self.room.turn(size, _LONGEST_WAIT_S):
            yield

    def turn(self, size: int) -> AbstractAsyncContextManager[None]:
        """Wait until a request may be parsed and stored. Small ones do not queue behind other machines' backlogs."""
        return (self._small_turns if size <= SMALL_REQUEST else self._large_turns).turn(size)

    async def store(self, machine: str, push: Push) -> list[int]:
        """Store a request that has passed the checks. Return the revision after each delta."""
        inbox = self._engine.inbox
        revisions = await inbox.apply(machine, push.deltas) if push.deltas else []
        if push.erasures:
            await inbox.erase(machine, push.erasures)
        await self._note_contact(machine, push.report)
        return revisions

    async def _note_contact(self, machine: str, report: tuple[SourceReport, ...] | None) -> None:
        """Store the contact, unless one with the same report was stored just now."""
        noted = self._noted.get(machine)
        is_recent = noted is not None and time.monotonic() < noted.at + _NOTE_CONTACT_EVERY_S
        if noted and is_recent and (report is None or hash(report) == noted.report_hash):
            return
        if report is None:
            last = (await self._engine.contacts()).get(machine)
            report = last.sources if last else ()
        await self._engine.inbox.note_contact(machine, Contact(round(time.time() * 1000), report))
        self._noted[machine] = _Noted(time.monotonic(), hash(report))
