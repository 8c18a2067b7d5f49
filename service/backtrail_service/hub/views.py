"""Views of what machines have pushed. Each caller sees the machines that its token may read."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from backtrail_service.deltas import PushedSource
from backtrail_service.errors import DeniedError, InvalidArgumentError, NotFoundError
from backtrail_service.hub.engine import Contact, Engine, Grant
from backtrail_service.hub.tokens import Keyring
from backtrail_service.index import Index, OnProgress
from backtrail_service.query.scope import check_scope, filter_for
from backtrail_service.readers import registry
from backtrail_service.redaction.masking import masker
from backtrail_service.sources.model import Source
from backtrail_service.views import LARGEST_COUNT, Coverage, QuietMachine, Scope, Skipped, Suffices, View

QUIET_AFTER_MS = 5 * 60 * 1000
_LISTED_SOURCES = 200
_LISTED_MACHINES = 12
_CACHED_CHOICES = 16
_COVERAGE_LASTS_S = 2


class _Wanted(NamedTuple):
    """The part of a scope that chooses sources."""

    machines: tuple[str, ...]
    sources: tuple[str, ...]
    agents: tuple[str, ...]
    kinds: tuple[str, ...]
    formats: tuple[str, ...]

    def takes(self, source: Source | PushedSource) -> bool:
        if self.agents and source.agent and source.agent not in self.agents:
            return False
        if not (self.sources or self.kinds or self.formats):
            return source.default_on
        choices = ((source.name, self.sources), (source.kind, self.kinds), (source.format, self.formats))
        return all(value in chosen for value, chosen in choices if chosen)


class _Choice:
    """The sources that a scope chooses. There may be many thousands, so calls share this."""

    def __init__(self, by_machine: Mapping[str, Mapping[int, Source]], wanted: _Wanted) -> None:
        self.by_id = _chosen(by_machine, wanted)
        if wanted.agents and not self.by_id and not (wanted.sources or wanted.kinds or wanted.formats):
            # All the agent's sources are off by default.
            machines = wanted.machines or by_machine
            names = {source.name for machine in machines for source in by_machine.get(machine, {}).values()}
            wanted = wanted._replace(sources=tuple(names))
            self.by_id = _chosen(by_machine, wanted)
        self.ids = tuple(self.by_id)
        self.coverage = Coverage(list(islice(self.by_id.values(), _LISTED_SOURCES)), [], source_count=len(self.ids))
        self.covered_at = -float("inf")
        self._wanted = wanted

    def sum_up(self, contacts: Mapping[str, Contact], with_token: Collection[str]) -> None:
        """Bring the coverage up to date with what machines have reported. One without a token is not missed."""
        quiet_before = time.time() * 1000 - QUIET_AFTER_MS
        quiet = []
        skipped = []
        files = 0
        bad_lines = 0
        for machine in self._wanted.machines or contacts:
            contact = contacts.get(machine)
            if contact is None:
                continue
            if contact.instant < quiet_before and machine in with_token:
                quiet.append(QuietMachine(machine, contact.instant))
            for report in contact.sources:
                if self._wanted.takes(report.source):
                    files += report.files
                    bad_lines += report.bad_lines
                    skipped += [Skipped(report.source.name, problem, machine) for problem in report.problems]
        quiet.sort(key=lambda each: each.since, reverse=True)
        self.coverage = self.coverage._replace(
            skipped=skipped, files=min(files, LARGEST_COUNT), bad_lines=bad_lines, quiet=tuple(quiet)
        )
        self.covered_at = time.monotonic()


class Catalogue:
    """An engine's sources by machine, and the latest choices among them."""

    def __init__(self, engine: Engine) -> None:
        self.by_machine: dict[str, dict[int, Source]] = {}
        self._cached_choice = lru_cache(_CACHED_CHOICES)(self._new_choice)
        self._engine = engine
        self._revision: int | None = None

    async def update(self) -> None:
        while (revision := self._engine.sources_revision) != self._revision:
            by_machine: dict[str, dict[int, Source]] = defaultdict(dict)
            for source_id, source in (await self._engine.sources()).items():
                by_machine[source.machine][source_id] = source
            self.by_machine = dict(sorted(by_machine.items()))
            self._cached_choice.cache_clear()
            self._revision = revision

    def choice(self, wanted: _Wanted) -> _Choice:
        """Return a choice. One among named machines is quick to make, so it does not take a place in the cache."""
        return self._new_choice(wanted) if wanted.machines else self._cached_choice(wanted)

    def _new_choice(self, wanted: _Wanted) -> _Choice:
        return _Choice(self.by_machine, wanted)


class HubViews:
    """The views of one token."""

    def __init__(self, engine: Engine, catalogue: Catalogue, keyring: Keyring, grant: Grant) -> None:
        self._engine = engine
        self._catalogue = catalogue
        self._keyring = keyring
        self._grant = grant

    @property
    def index(self) -> Index:
        return self._engine.index

    @property
    def sources_revision(self) -> int:
        return self._engine.sources_revision

    def note_watcher(self) -> None:
        """Machines push without being asked."""

    async def check_processes(self, view: View) -> None:
        """Each machine looks at its own, and pushes the states."""

    async def visible_sources(self) -> list[Source]:
        await self._engine.catch_up()
        await self._catalogue.update()
        return self._visible_sources()

    async def open(
        self,
        scope: Scope,
        on_progress: OnProgress | None = None,
        may_be_empty: bool = False,
        suffices: Suffices | None = None,
    ) -> View:
        if scope.fresh:
            await self._engine.catch_up()
        contacts = await self._engine.contacts()
        machines = await self._machines(scope.machines)
        await self._catalogue.update()
        check_scope(scope, self._known_agents(scope.agents))
        choice = self._catalogue.choice(_Wanted(machines, scope.sources, scope.agents, scope.kinds, scope.formats))
        if scope.fresh or time.monotonic() > choice.covered_at + _COVERAGE_LASTS_S:
            choice.sum_up(contacts, self._keyring.grants)
        if not choice.ids and not may_be_empty:
            self._complain_if_nothing_was_pushed(contacts)
        return View(
            scope=scope,
            index=self.index,
            filter=await filter_for(self.index, scope, choice.ids),
            sources=choice.by_id,
            masker=masker(enabled=False),  # machines have masked it, and a second pass could change their masks
            coverage=choice.coverage,
            is_on_hub=True,
        )

    async def _machines(self, named: tuple[str, ...]) -> tuple[str, ...]:
        """Return the machines that a call covers; none for all."""
        own = self._grant.machine
        if not self._grant.reads_all:
            if set(named) - {own}:
                raise DeniedError(f"this token may read only its own machine, {own}", "OWN_MACHINE_ONLY")
            return (own,)
        if not all(map(self._is_known, named)):
            await self._keyring.review()
            await self.visible_sources()
        for name in named:
            if not self._is_known(name):
                raise _unknown_machine(name, sorted({*self._catalogue.by_machine, *self._keyring.grants}))
        return tuple(sorted(set(named)))

    def _is_known(self, machine: str) -> bool:
        return machine in self._catalogue.by_machine or machine in self._keyring.grants

    def _known_agents(self, named: tuple[str, ...]) -> list[str]:
        if not named:
            return []
        known = {root.agent for root in registry.roots()}
        if not known.issuperset(named):  # a machine may have a plugin that the hub lacks
            known.update(source.agent for source in self._visible_sources())
        return sorted(known - {""})

    def _visible_sources(self) -> list[Source]:
        by_machine = self._catalogue.by_machine
        if self._grant.reads_all:
            return [source for sources in by_machine.values() for source in sources.values()]
        return list(by_machine.get(self._grant.machine, {}).values())

    def _complain_if_nothing_was_pushed(self, contacts: Mapping[str, Contact]) -> None:
        advice = "on a machine, run `backtrail hub join ADDRESS --token-file FILE` and then `backtrail hub push`"
        by_machine = self._catalogue.by_machine
        own = self._grant.machine
        if self._grant.reads_all and not by_machine and not contacts:
            raise NotFoundError(f"no machine has pushed to the hub yet; {advice}", "NOTHING_PUSHED")
        if not self._grant.reads_all and own not in by_machine and own not in contacts:
            raise NotFoundError(f"this token reads only {own}, which has not pushed yet; {advice}", "NOTHING_PUSHED")


def _chosen(by_machine: Mapping[str, Mapping[int, Source]], wanted: _Wanted) -> dict[int, Source]:
    return {
        source_id: source
        for machine in wanted.machines or by_machine
        for source_id, source in by_machine.get(machine, {}).items()
        if wanted.takes(source)
    }


def _unknown_machine(name: str, known: list[str]) -> InvalidArgumentError:
    name = name[:80]
    if len(known) <= _LISTED_MACHINES:
        choices = f"choose from {', '.join(known)}"
    else:
        nearest = get_close_matches(name, known, n=_LISTED_MACHINES, cutoff=0)
        choices = f"of the hub's {len(known)}, the nearest are {', '.join(nearest)}"
    return InvalidArgumentError(f"unknown machine {name!r}; {choices}", "UNKNOWN_MACHINE")
