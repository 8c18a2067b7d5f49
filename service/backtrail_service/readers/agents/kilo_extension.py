"""Kilo Code while it was a fork of Roo Code, until spring 2026."""

from functools import partial

from backtrail_service.readers.base import Agent
from backtrail_service.readers.shapes.editors import extension_places, moved_storage
from backtrail_service.readers.shapes.task_folders import CLI_STORAGE, EXTENSIONS, TASKS, TaskReader
from backtrail_service.sources.model import Root

_STORAGE = (*extension_places(EXTENSIONS["kilo"]), f"~/{CLI_STORAGE['kilo']}")


class KiloTaskReader(TaskReader):
    agent = "kilo"
    counts_cache_as_input = True


AGENT = Agent(
    roots=(
        Root(
            "kilo-tasks",
            tuple(f"{storage}/tasks" for storage in _STORAGE),
            "json",
            TASKS,
            agent="kilo",
            more_places=partial(moved_storage, EXTENSIONS["kilo"], "kilo-code.customStoragePath", "tasks"),
            more_places_if=extension_places(EXTENSIONS["kilo"]),
        ),
    ),
    readers=(KiloTaskReader,),
)
