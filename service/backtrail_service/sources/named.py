"""Logs that lie in the projects where other sessions ran."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from backtrail_service.sources.known import source_at
from backtrail_service.sources.model import Root, Source
from backtrail_service.sources.spellings import is_on_network


class NamedFolder(NamedTuple):
    """A folder that a source's sessions ran in."""

    source: tuple[str, str]
    """Its path and its read key."""
    folder: str


class NamedLog(NamedTuple):
    named_by: tuple[str, str]
    source: Source


@dataclass(frozen=True, eq=False)
class NamedLogs:
    """All that were found. This is the same object until they change."""

    logs: frozenset[NamedLog] = frozenset()

    def reached_from(self, sources: Iterable[Source]) -> list[Source]:
        """Return the logs that these sources name. The folders of another home's sessions are not this machine's."""
        own = {(source.path, source.read_key) for source in sources if not source.is_foreign}
        return sorted({log.source for log in self.logs if log.named_by in own}, key=lambda source: source.path)


NO_NAMED_LOGS = NamedLogs()


def find_named_logs(
    folders: Collection[NamedFolder], roots: Sequence[Root], stored: Mapping[str, Sequence[str]]
) -> set[NamedLog]:
    """Return the logs that are in these folders, or that were: `stored` has the paths in the store, by root."""
    is_there = cache(os.path.exists)
    found = set()
    for root in roots:
        stored_paths = set(stored.get(root.name, ()))
        for named_by, folder in folders:
            path = os.path.normpath(os.path.join(folder, root.in_projects))
            if _is_local(folder) and (path in stored_paths or is_there(path)):
                found.add(NamedLog(named_by, source_at(root, path, path)))
    return found


def _is_local(folder: str) -> bool:
    """Whether a log's word may be followed."""
    return os.path.isabs(folder) and not is_on_network(folder)
