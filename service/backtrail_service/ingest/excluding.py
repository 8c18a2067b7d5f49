"""Keeping out what a config excludes, and erasing it from sources that were stored before it did."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Self

from backtrail_service.ingest.project_finder import ProjectFinder
from backtrail_service.records import Project
from backtrail_service.sources.areas import Area
from backtrail_service.sources.exclusions import Exclusions
from backtrail_service.sources.projects import Workplace
from backtrail_service.store import catalogue
from backtrail_service.store.catalogue import StoredSource
from backtrail_service.store.schema import Connection
from backtrail_service.store.store import Store
from backtrail_service.store.write import erasing
from backtrail_service.store.write.transaction import Transaction


@dataclass(frozen=True)
class ExcludedProjects:
    """The config's exclusions, with the repositories that its folders are in."""

    exclusions: Exclusions
    areas: tuple[Area, ...]

    @classmethod
    async def find(cls, exclusions: Exclusions, finder: ProjectFinder, fresh: bool = True) -> Self:
        found = await finder.find(map(Workplace, exclusions.projects), fresh)
        # To exclude one worktree is not to exclude its whole repository.
        in_main_checkout = [project for project in found.values() if project.root == project.main]
        areas = [Area(project_ids=frozenset([project.id]), inside=project.folder) for project in in_main_checkout]
        return cls(exclusions, tuple(areas))

    def hides(self, project: Project) -> bool:
        """Whether a session ran at an excluded place, in any checkout."""
        if not self.exclusions.projects:
            return False
        if self.exclusions.hides_session("", project.folder_in_main):
            return True
        return any(area.holds_session("", project) for area in self.areas)


async def erase_excluded(
    store: Store, sources: Iterable[StoredSource], exclusions: Exclusions, finder: ProjectFinder
) -> None:
    """Erase the excluded sessions of these sources in one go, since each erasure rewrites the whole store."""
    outdated = [source.id for source in sources if source.exclusions != str(exclusions)]
    if not exclusions or not outdated:
        return
    excluded = await ExcludedProjects.find(exclusions, finder)
    if sessions_by_source := await store.read(_excluded_sessions, outdated, excluded):
        await store.erase(partial(_exclude, sessions_by_source, exclusions))


def excluded_in(db: Connection, source_id: int, excluded: ExcludedProjects, is_new_config: bool) -> list[int]:
    """Return the stored sessions of a source that are to be kept out.

    An archived session of another checkout goes only when the config changes: the store has its last copy, which
    an upgrade or a new clone must not erase.
    """
    exclusions = excluded.exclusions
    sessions = []
    for origin in catalogue.origins(db, source_id):
        is_named = exclusions.hides_session(origin.agent, origin.cwd) or exclusions.hides_file(origin.path)
        goes_by_project = is_new_config or not origin.archived
        if is_named or (goes_by_project and excluded.hides(origin.project)):
            sessions.append(origin.session)
    return sessions


def _excluded_sessions(db: Connection, sources: list[int], excluded: ExcludedProjects) -> dict[int, list[int]]:
    found = {source: excluded_in(db, source, excluded, is_new_config=True) for source in sources}
    return {source: sessions for source, sessions in found.items() if sessions}


def _exclude(sessions_by_source: dict[int, list[int]], exclusions: Exclusions, tx: Transaction) -> None:
    for source, sessions in sessions_by_source.items():
        catalogue.read_again(tx, source, str(exclusions))
        erasing.exclude_sessions(tx, sessions)
