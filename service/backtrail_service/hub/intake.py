"""Taking what machines push."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from backtrail_service.deltas import SessionDelta, SourceReport
from backtrail_service.hub.engine import Contact, Engine
from backtrail_service.hub.limits import RateLimit, Turns, Waiting

_SMALL_REQUEST = 64 << 10
"""Up to this size, a request does not queue behind other machines' backlogs."""
_SMALL_AT_ONCE = 2 << 20
_LARGE_AT_ONCE = 6 << 20
"""Parsed, a request takes several times its size."""
_MOST_WAITING = 48 << 20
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
        self.waiting = Waiting(_MOST_WAITING)
        self._engine = engine
        self._rate = RateLimit(bytes_per_s)
        self._small_turns = Turns(_SMALL_AT_ONCE)
        self._large_turns = Turns(_LARGE_AT_ONCE)
        self._noted: dict[str, _Noted] = {}

    @asynccontextmanager
    async def admitted(self, machine: str, size: int) -> AsyncIterator[None]:
        """Wait for the turn of a request of this size, or refuse it at once."""
        is_small = size <= _SMALL_REQUEST
        turns = self._small_turns if is_small else self._large_turns
        with self.waiting.holding(size, is_urgent=is_small):
            self._rate.take(machine, size)
            async with turns.turn(size):
                yield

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
