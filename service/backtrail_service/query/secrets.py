"""Listing the credentials that logs hold, without showing one.

Repeats are told by a hash under a key that is made for the one scan. Neither leaves the daemon.
"""

import hashlib
import os
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from backtrail_service.index import OnProgress
from backtrail_service.records import Part, Pointer, Record, Time
from backtrail_service.redaction.credentials import KINDS, credentials_in
from backtrail_service.redaction.masking import Masker, masker
from backtrail_service.views import View

MOST_OF_A_KIND = 1000
"""A scan tells this many credentials of one kind apart, which bounds its memory."""
MOST_SESSIONS = 100
_PROGRESS_EVERY_S = 0.5


class Sighting(NamedTuple):
    time: Time
    pointer: Pointer
    """Without its digest, which covers the secret and could be used to test guesses."""
    agent: str
    part: Part


@dataclass(slots=True)
class Leak:
    """One credential, with all its sightings."""

    kind: str
    first: Sighting
    last: Sighting
    originals: int = 0
    copies: int = 0
    """Sightings in the history that a fork took from its parent."""
    sessions: list[str] = field(default_factory=list)
    """At most `MOST_SESSIONS`."""
    session_count: int = 0
    latest_session: str = ""

    @property
    def count(self) -> int:
        return self.originals or self.copies

    def add(self, sighting: Sighting, is_copy: bool) -> None:
        """Count a sighting. They must come session by session."""
        self._note_session(sighting.pointer.session)
        if is_copy:
            self.copies += 1
            if self.originals:
                return
        else:
            if not self.originals:  # cite the original rather than a copy
                self.first = sighting
                self.last = sighting
            self.originals += 1
        instant = sighting.time.instant
        if instant and (instant < self.first.time.instant or not self.first.time.instant):
            self.first = sighting
        if instant >= self.last.time.instant:
            self.last = sighting

    def _note_session(self, session: str) -> None:
        if session != self.latest_session and session not in self.sessions:
            self.session_count += 1
            if len(self.sessions) < MOST_SESSIONS:
                self.sessions.append(session)
        self.latest_session = session


class KindTotals(NamedTuple):
    kind: str
    credentials: int
    sightings: int
    unlisted: int
    """Further sightings, of credentials past `MOST_OF_A_KIND`."""


class Report(NamedTuple):
    leaks: list[Leak]
    """The surest kinds first, and within a kind the last seen first."""
    kinds: list[KindTotals]
    records: int


class _Find(NamedTuple):
    kind: str
    fingerprint: bytes
    sighting: Sighting
    is_copy: bool


class _Page(NamedTuple):
    finds: list[_Find]
    records: int
    messages: int


async def find_secrets(view: View, on_progress: OnProgress) -> Report:
    """Scan every record of a view, also where the config has turned masking off."""
    _, patterns = view.masker.settings
    scan = partial(_scan, masker(True, patterns), os.urandom(16))
    # A fork's copy leaks as much as the original, and has to be purged too.
    where = replace(view.filter, inherited=True)
    sessions = await view.index.sessions(where)
    total_bytes = sum({session.path: session.size for session in sessions}.values())
    total_messages = sum(session.messages for session in sessions) or 1
    ledger = _Ledger()
    records = 0
    messages = 0
    report_at = time.monotonic() + _PROGRESS_EVERY_S
    async with aclosing(view.index.records(where, masker(False), scan)) as pages:
        async for page in pages:
            for find in page.finds:
                ledger.add(find)
            records += page.records
            messages += page.messages
            if time.monotonic() > report_at:
                report_at = time.monotonic() + _PROGRESS_EVERY_S
                await on_progress(total_bytes * min(messages, total_messages) // total_messages, total_bytes)
    return Report(ledger.leaks(), ledger.totals(), records)


def _scan(finder: Masker, key: bytes, records: Iterable[Record]) -> _Page:
    """Find the credentials in a page of unmasked records. This may run in a worker."""
    finds = []
    record_count = 0
    messages = 0
    for record in records:
        record_count += 1
        if record.counted:
            messages += 1
        for kind, value in credentials_in(record.text.encode(), finder):
            fingerprint = hashlib.blake2b(value, key=key, digest_size=16).digest()
            sighting = Sighting(record.time, record.pointer._replace(digest=""), record.agent, record.part)
            finds.append(_Find(kind, fingerprint, sighting, record.inherited))
    return _Page(finds, record_count, messages)


class _Ledger:
    """Gathers finds into leaks."""

    def __init__(self) -> None:
        self._leaks: dict[bytes, Leak] = {}
        self._admitted: Counter[str] = Counter()
        self._unlisted: Counter[str] = Counter()

    def add(self, find: _Find) -> None:
        leak = self._leaks.get(find.fingerprint)
        if leak is None:
            if self._admitted[find.kind] >= MOST_OF_A_KIND:
                self._unlisted[find.kind] += 1
                return
            self._admitted[find.kind] += 1
            leak = Leak(find.kind, first=find.sighting, last=find.sighting)
            self._leaks[find.fingerprint] = leak
        # What is a random string in one place may be named as a password in another.
        leak.kind = min(leak.kind, find.kind, key=KINDS.index)
        leak.add(find.sighting, find.is_copy)

    def leaks(self) -> list[Leak]:
        return sorted(self._leaks.values(), key=lambda leak: (KINDS.index(leak.kind), -leak.last.time.instant))

    def totals(self) -> list[KindTotals]:
        totals = []
        for kind in KINDS:
            counts = [leak.count for leak in self._leaks.values() if leak.kind == kind]
            if counts or self._unlisted[kind]:
                totals.append(KindTotals(kind, len(counts), sightings=sum(counts), unlisted=self._unlisted[kind]))
        return totals
