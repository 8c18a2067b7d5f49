"""Which folders to watch for a source. This asks the disk, so it runs in a thread."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from backtrail_service.ingest.file_events import FolderId, Watch, folder_id
from backtrail_service.sources.model import Source
from backtrail_service.sources.patterns import name_test
from backtrail_service.sources.spellings import folded


class WatchPlan(NamedTuple):
    source: Source
    folders: set[Watch]
    """The folders whose events concern the source."""
    needs: set[Watch]
    """The watches that bring those events: on the folders themselves, or a shared one above them."""
    file_path: str
    """For a source that is one file, its real path."""
    is_link: bool
    """It is one file, and a link: when the link changes, the plan no longer holds."""

    def concerns(self, path: str) -> bool:
        """Whether an event for this path, in one of the flat `folders`, is about the source."""
        if folded(path) in (folded(self.source.path), folded(self.file_path)):
            return True
        layout = self.source.layout
        names = (pattern.rpartition("/")[2] for pattern in (*layout.logs, *layout.indexes))
        return bool(name_test(*names)(os.path.basename(path)))


def plan_watches(
    sources: Sequence[Source], shared: Mapping[str, Watch], in_place: Collection[Watch]
) -> list[WatchPlan | None]:
    """Return a plan for each source, or None where a folder to watch is not there.

    `shared` has the watches that sources may share, by the folder in which they were found.
    """
    plans: list[WatchPlan | None] = []
    for source in sources:
        plan = _plan(source, shared.get(source.found_in))
        is_possible = all(watch in in_place or os.path.isdir(watch.folder) for watch in plan.needs)
        plans.append(plan if is_possible else None)
    return plans


def replaced_folders(watching: Mapping[Watch, FolderId | None]) -> set[Watch]:
    """Return the watches whose paths no longer lead to the folders that they were set on."""
    return {watch for watch, known in watching.items() if folder_id(watch.folder) != known}


def _plan(source: Source, shared: Watch | None) -> WatchPlan:
    if source.layout.logs:
        file_path = ""
        folders = _folders_of_layout(source)
    else:
        file_path = os.path.realpath(source.path)
        folders = {Watch(os.path.dirname(path), recursive=False) for path in (source.path, file_path)}
    return WatchPlan(
        source=source,
        folders=folders,
        needs={_serving(watch, shared) for watch in folders},
        file_path=file_path,
        is_link=bool(file_path) and os.path.islink(source.path),
    )


def _folders_of_layout(source: Source) -> set[Watch]:
    """Return the source's folder, and those above it that hold its indexes."""
    is_deep = any("/" in pattern for pattern in source.layout.logs)
    folders = {Watch(source.path, recursive=is_deep)}
    for pattern in source.layout.indexes:
        if pattern.startswith("../"):
            folder = os.path.normpath(os.path.join(source.path, os.path.dirname(pattern)))
            if os.path.isdir(folder):
                folders.add(Watch(folder, recursive=False))
    return folders


def _serving(watch: Watch, shared: Watch | None) -> Watch:
    """Return the shared watch if it brings this one's events, and else this one."""
    if shared is None or not (watch.folder + os.sep).startswith(shared.folder + os.sep):
        return watch
    folder = watch.folder
    while folder != shared.folder:
        if os.path.islink(folder):
            return watch
        folder = os.path.dirname(folder)
    return shared
