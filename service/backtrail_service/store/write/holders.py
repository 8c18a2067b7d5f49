"""Who holds each key, kept so that a thousand keys with the same holders cost no more to go through than one."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

Holder = TypeVar("Holder")


@dataclass(eq=False)
class _Group(Generic[Holder]):
    """One object stands for all keys that have just these holders."""

    holders: list[Holder]


class Holders(Generic[Holder]):
    def __init__(self) -> None:
        self._nobody: _Group[Holder] = _Group([])
        self._groups: dict[int, _Group[Holder]] = {}

    def add(self, keys: Iterable[int], holder: Holder) -> list[tuple[list[Holder], frozenset[int]]]:
        """Add a holder of some keys. Return those keys, grouped by who held them before."""
        by_group: dict[_Group[Holder], list[int]] = defaultdict(list)
        for key in keys:
            by_group[self._groups.get(key, self._nobody)].append(key)
        for group, its_keys in by_group.items():
            self._groups.update(dict.fromkeys(its_keys, _Group([*group.holders, holder])))
        return [(group.holders, frozenset(its_keys)) for group, its_keys in by_group.items()]
