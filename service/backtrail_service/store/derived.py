"""What all indexes that are derived from the store have in common.

Each is disposable, lives in files of its own, and has one owner that builds it. `Store.derived` lists them, and
purging, repairing and closing go through that list, so that none can be forgotten.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Concatenate, NamedTuple, ParamSpec, Protocol, TypeVar

from backtrail_service.redaction.masking import Masker, masker
from backtrail_service.store.blocks import BlockInfo
from backtrail_service.store.schema import Connection

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_CONFIG_KEPT_S = 3600


class Commit(NamedTuple):
    """What a write did that its change numbers do not tell."""

    added_blocks: list[tuple[BlockInfo, bytes]]
    """Each with its signature."""
    removed_blocks: list[int]
    regroups_records: bool
    """Records changed sessions, or went, without a change number."""
    reclassified_records: list[int]
    """Those that kept their change numbers, and turned out to run a command or to tell of a failure."""


class DerivedIndex(Protocol):
    """`catch_up` and `close` are called on the event loop, and the other methods in the store's writer."""

    @property
    def paths(self) -> list[Path]:
        """Its files and folders, whether or not they exist now."""

    async def catch_up(self, should_give_way: Callable[[], bool]) -> None:
        """Index what the store has gained, unless more urgent work asks for the cores."""

    def note_commit(self, commit: Commit) -> None: ...

    def erase(self) -> None:
        """Leave no trace of the text that the store has deleted."""

    def discard(self) -> None:
        """Delete its files, so that it is built again."""

    def tidy(self) -> None:
        """Give back the memory and disk space that it can spare."""

    def close(self) -> None: ...


class MaskPatterns:
    """The mask patterns of every config file in use. Indexes of masked text serve all callers, so they take all."""

    def __init__(self) -> None:
        self._patterns: dict[str, tuple[str, ...]] = {}
        self._used_at: dict[str, float] = {}

    def note(self, config_path: str, patterns: tuple[str, ...]) -> None:
        """Take a file's patterns in place of those that it had."""
        self._patterns[config_path] = patterns
        self._used_at[config_path] = time.monotonic()

    def forget_unused(self) -> None:
        oldest = time.monotonic() - _CONFIG_KEPT_S
        for path in [path for path, used_at in self._used_at.items() if used_at < oldest]:
            del self._patterns[path], self._used_at[path]

    def masker(self) -> Masker:
        every_pattern = {pattern for patterns in self._patterns.values() for pattern in patterns}
        return masker(True, tuple(sorted(every_pattern)))


class Origin(Protocol):
    """What a derived index needs of the store."""

    id: str
    change: int
    mask_patterns: MaskPatterns

    async def read(
        self,
        query: Callable[Concatenate[Connection, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result: ...
