"""Cutting a run of items into groups that may be held in memory."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def sized_groups(
    items: Iterable[Item], size_of: Callable[[Item], int], full_size: int, most_items: int
) -> Iterator[list[Item]]:
    """Yield the items in order. A group ends with the item that brings it to `full_size`, or to `most_items`."""
    group: list[Item] = []
    size = 0
    for item in items:
        group.append(item)
        size += size_of(item)
        if size >= full_size or len(group) >= most_items:
            yield group
            group = []
            size = 0
    if group:
        yield group
