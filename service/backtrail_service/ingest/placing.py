"""Giving sessions their projects: as they are read, or afterwards."""

from backtrail_service.ingest.excluding import ExcludedProjects
from backtrail_service.ingest.project_finder import ProjectFinder
from backtrail_service.sources.exclusions import Exclusions
from backtrail_service.sources.projects import Workplace
from backtrail_service.store.store import Store
from backtrail_service.store.write import projects
from backtrail_service.store.write.batch import Batch


async def place_batch(batch: Batch, exclusions: Exclusions, finder: ProjectFinder) -> bool:
    """Set the project of each session in a batch, and flag those of excluded projects.

    Returns whether that leaves nothing to `place_stored`.
    """
    updates = [update for file in batch.files for update in file.sessions if not update.is_excluded]
    places = [Workplace(update.row.cwd, update.row.remote) for update in updates]
    has_new_logs = any(update.restarts for update in updates)
    found = await finder.find(filter(any, places), fresh=has_new_logs)
    excluded = await ExcludedProjects.find(exclusions, finder, fresh=has_new_logs)
    is_complete = not any(file.labels for file in batch.files)
    for update, place in zip(updates, places, strict=True):
        # A label may know the folder of a new session that names none.
        if place not in found and (place.cwd or update.restarts):
            is_complete = False
        if place in found:
            update.project = found[place]
            update.is_excluded = excluded.hides(update.project)
    return is_complete


async def place_stored(store: Store, source_id: int, finder: ProjectFinder) -> bool:
    """Fill in the projects that a source's stored sessions lack. Returns whether all were found.

    Such a session has its folder from a label, was stored by an older release, or ran on a disk that was slow.
    """
    sessions = await store.read(projects.sessions_without_project, source_id)
    found = await finder.find(sessions.values())
    if found:
        await store.write_together(projects.fill_in, sessions, found)
    return all(place in found for place in sessions.values())
