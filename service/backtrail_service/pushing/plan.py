"""What a machine sends: the joining user's sources, config and limits, as they are at one moment."""

import asyncio
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from backtrail.membership import Membership
from backtrail.version import __version__
from backtrail_service.deltas import PushedSource
from backtrail_service.index import Filter, OnProgress
from backtrail_service.local.views import LocalView, LocalViews
from backtrail_service.records import Part, Project
from backtrail_service.redaction.masking import Masker
from backtrail_service.redaction.rules import RULES
from backtrail_service.sources.areas import Area, area_at
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.exclusions import Exclusions
from backtrail_service.sources.model import Source
from backtrail_service.store.read.sessions import PROJECT
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import Selection, listed, selection_of
from backtrail_service.store.write.packing import storable
from backtrail_service.store.write.transaction import Transaction
from backtrail_service.views import Scope


@dataclass(frozen=True)
class Plan:
    """It survives pickling. While plans are equal, the same session gives the same deltas."""

    store_id: str
    sources: Mapping[int, PushedSource]
    """By their ids in the store."""
    masker: Masker = field(compare=False)
    mask_patterns: tuple[str, ...]
    exclusions: Exclusions
    agents: tuple[str, ...]
    parts: frozenset[Part]
    """Those whose text is sent."""
    projects: tuple[str, ...]
    areas: tuple[Area, ...]
    """Of the projects."""

    @property
    def selection(self) -> Selection:
        return selection_of(Filter(sources=tuple(self.sources), agents=self.agents))

    def allows(self, agent: str, cwd: str, project: Project, path: str) -> bool:
        """Whether a session of the selection may be sent."""
        # A caller with another config may have had an excluded session stored.
        if self.exclusions.hides_session(agent, cwd) or self.exclusions.hides_file(path):
            return False
        if not self.projects or project.id in self.projects:
            return True
        return any(area.holds_session(cwd, project) for area in self.areas)


def joiner(membership: Membership) -> Caller:
    return Caller(membership.cwd, membership.variables)


async def open_view(
    views: LocalViews, membership: Membership, fresh: bool = False, on_progress: OnProgress | None = None
) -> LocalView:
    """Return a view that has all the sources which are sent. That enforces the config's exclusions."""
    caller = joiner(membership)
    resolved = await views.indexer.resolve(caller, fresh=fresh)
    kinds = {"session", *(source.kind for source in resolved.sources if is_sent(source))}
    scope = Scope(caller, agents=membership.agents, kinds=tuple(sorted(kinds)), fresh=fresh)
    return await views.open(scope, on_progress, may_be_empty=True)


def is_sent(source: Source) -> bool:
    if source.transient or source.kind == "memory":
        return False
    return source.kind == "session" or source.default_on


def described(source: Source) -> PushedSource:
    name = storable(source.name, None)
    return PushedSource(name, source.kind, source.format, storable(source.path, None), source.agent, source.default_on)


async def make_plan(views: LocalViews, view: LocalView, membership: Membership) -> Plan:
    store = views.indexer.store
    areas: list[Area] = []
    if membership.projects:
        stored = await store.read(stored_projects)
        folders = [joiner(membership).absolute(project) for project in membership.projects]
        areas = await asyncio.to_thread(lambda: [area_at(folder, stored) for folder in folders])
    config = view.resolved.config
    return Plan(
        store_id=store.id,
        sources={number: described(source) for number, source in sorted(view.sources.items()) if is_sent(source)},
        masker=view.masker,
        mask_patterns=config.mask_patterns,
        exclusions=config.exclusions,
        agents=membership.agents,
        parts=frozenset(map(Part, membership.parts or Part)),
        projects=membership.projects,
        areas=tuple(areas),
    )


def stored_projects(db: Connection) -> list[Project]:
    return list(map(Project._make, db.execute(f"SELECT DISTINCT {PROJECT} FROM sessions s")))


def outdated_sources(db: Connection, plan: Plan) -> set[int]:
    """Return the sources that the plan sends otherwise than the last one did, or that only one of them sends."""
    stored = set(db.execute("SELECT source, mark FROM push_marks"))
    return {source for source, _ in stored ^ {(source, _mark(plan, source)) for source in plan.sources}}


def adopt(tx: Transaction, plan: Plan) -> None:
    """Give a new revision to each session that this plan may send otherwise than the last one did."""
    outdated = outdated_sources(tx.db, plan)
    these = f"source IN {listed(outdated)}"
    query = f"SELECT id FROM sessions WHERE {these} UNION SELECT session FROM copies WHERE {these}"
    for (session,) in tx.db.execute(query):
        tx.revisions.note_whole(session)
    tx.db.execute(f"DELETE FROM push_marks WHERE {these}")
    marks = [(source, _mark(plan, source), tx.revisions.number) for source in outdated & plan.sources.keys()]
    tx.db.executemany("INSERT INTO push_marks VALUES (?, ?, ?)", marks)


def _mark(plan: Plan, source: int) -> str:
    settings = (_release(), plan.mask_patterns, sorted(plan.parts), plan.sources[source])
    return hashlib.sha256(ascii(settings).encode()).hexdigest()


@cache
def _release() -> str:
    """Return what stands for the built-in masking. Its code can change while its patterns stay."""
    return __version__ + hashlib.sha256(b"\0".join(rule.pattern for rule in RULES)).hexdigest()
