"""Telling a log that lost history from one that its user edited. Nothing here touches the database.

A log that loses its beginning, is cut short or is damaged counts as deleted and begun again. A message that is
edited under its key, or taken out from among the others, is simply gone.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from enum import IntEnum
from typing import NamedTuple

from backtrail_service.store.write.batch import FileUpdate, Upkeep


class Suspicion(IntEnum):
    """What the file's own facts allow one to conclude from missing messages. The numbers are stored."""

    NONE = 0
    """They were taken out on purpose."""
    IF_ALL_ARE_GONE = 1
    FULL = 2


class FileState(NamedTuple):
    """A file as it was last read."""

    inode: int
    size: int
    mtime_ns: int
    revision: int
    readers: str


class Item(NamedTuple):
    """A message or a model request, reduced to what shows whether a log still holds it."""

    key: int
    content: Hashable
    time: str
    """Empty if the log gives none."""


def suspicion_of(before: FileState, now: FileState, update: FileUpdate) -> Suspicion:
    """Judge how a file has changed since it was last read."""
    is_same_file = now.inode == before.inode
    is_older = now.mtime_ns < before.mtime_ns
    has_shrunk = now.size < before.size
    if update.upkeep is Upkeep.DATABASE:
        was_replaced = is_older or not is_same_file or now.revision < before.revision
        return Suspicion.FULL if was_replaced else Suspicion.NONE
    if is_older or not now.size:
        return Suspicion.FULL
    if is_same_file and not has_shrunk:
        is_untouched = now.size == before.size and now.mtime_ns == before.mtime_ns
        if now.readers != before.readers:
            # A better reader may drop or reword the first or the last message.
            return Suspicion.NONE if is_untouched else Suspicion.IF_ALL_ARE_GONE
        if update.upkeep is Upkeep.JOURNAL and now.size > before.size:
            return Suspicion.NONE
        if is_untouched and update.upkeep is not Upkeep.APPENDED:
            return Suspicion.NONE  # only a file beside it has changed
    return Suspicion.FULL


def missing_keys(old: Sequence[Item], new: Sequence[Item], has_stable_keys: bool, may_be_edited: bool) -> set[int]:
    """Return the keys of the old items that are not among the new ones, unchanged, moved or edited."""
    by_key = {item.key: item for item in new}
    if has_stable_keys:
        changed = [item for item in old if item.key not in by_key]
    else:
        changed = [item for item in old if by_key.get(item.key) != item]
    settled = {item.key for item in old} - {item.key for item in changed}

    # What is left may stand at another position, and so under another key.
    unclaimed = Counter(item.content for item in new if item.key not in settled)
    missing = []
    for item in changed:
        if unclaimed[item.content] > 0:
            unclaimed[item.content] -= 1
        else:
            missing.append(item)

    # A position names the same message only in a log that is otherwise much as it was.
    is_much_the_same = len(old) == 1 or 2 * len(settled) >= len(old)
    if may_be_edited and is_much_the_same:
        missing = [item for item in missing if item.key not in by_key or by_key[item.key].time != item.time]
    return {item.key for item in missing}


def is_loss(old: Sequence[Item], missing: set[int], suspicion: Suspicion, is_damaged: bool) -> bool:
    """Whether messages are missing because the log lost them."""
    if not missing or suspicion is Suspicion.NONE:
        return False
    if is_damaged or len(missing) == len(old):
        return True
    return suspicion is Suspicion.FULL and (old[0].key in missing or old[-1].key in missing)
