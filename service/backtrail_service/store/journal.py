"""Remembering which messages of a session changed lately, so that an append is pushed without reading the rest."""

import threading
from collections.abc import Callable, Iterable
from typing import NamedTuple

from backtrail_service.store.write.revisions import Step

_MOST_SESSIONS = 256
_MOST_KEYS = 2000
"""For each session. A step counts as one more."""


class Amendment(NamedTuple):
    """All that has changed in a session since a revision, when nothing in it has moved or gone."""

    keys: set[int]
    vacated: list[str]
    """The former time of each request that now has another."""
    last_event: int
    """Its transitions and clashes up to this change number are older."""


class Journal:
    """The latest steps of the sessions that changed last, in memory. The store's writer adds to it."""

    def __init__(self, on_write: Callable[[], None]) -> None:
        self.on_write = on_write
        """Called on the event loop after each write."""
        self._lock = threading.Lock()
        self._steps: dict[int, list[Step]] = {}
        """The session that changed last comes last."""

    def add(self, steps: Iterable[Step]) -> None:
        with self._lock:
            for step in steps:
                kept = [*self._steps.pop(step.session, ()), step]
                if step.keys is not None and sum(1 + len(each.keys or ()) for each in kept) <= _MOST_KEYS:
                    self._steps[step.session] = kept
                if len(self._steps) > _MOST_SESSIONS:
                    del self._steps[next(iter(self._steps))]

    def since(self, session: int, revision: int) -> Amendment | None:
        """Return what has changed since a revision, or None if that is not known. Earlier steps are forgotten."""
        with self._lock:
            steps = self._steps.get(session, [])
            steps[:] = [step for step in steps if step.previous >= revision]
            if not steps or steps[0].previous != revision:
                return None
            return Amendment(
                keys={key for step in steps for key in step.keys or ()},
                vacated=[time for step in steps for time in step.vacated],
                last_event=steps[0].first_change,
            )
