"""Roo Code, a fork of Cline's extension."""

from functools import partial

from backtrail_service.readers.base import Agent
from backtrail_service.readers.shapes.editors import extension_places, moved_storage
from backtrail_service.readers.shapes.task_folders import CLI_STORAGE, EXTENSIONS, TASKS, TaskReader
from backtrail_service.sources.model import Root

_ANY_CHANNEL = f"{EXTENSIONS['roo']}*"  # roo-cline, roo-code-nightly
_STORAGE = (*extension_places(_ANY_CHANNEL), f"~/{CLI_STORAGE['roo']}")


class RooTaskReader(TaskReader):
    agent = "roo"
    counts_cache_as_input = True


AGENT = Agent(
    roots=(
        Root(
            "roo-tasks",
            tuple(f"{storage}/tasks" for storage in _STORAGE),
            "json",
            TASKS,
            agent="roo",
            more_places=partial(moved_storage, _ANY_CHANNEL, "roo-cline.customStoragePath", "tasks"),
            more_places_if=extension_places(_ANY_CHANNEL),
        ),
    ),
    readers=(RooTaskReader,),
)
