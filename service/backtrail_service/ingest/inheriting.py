"""History that came from another home: noticing that the home has moved, and listing what was inherited."""

import asyncio
import logging
from collections.abc import Iterable
from dataclasses import replace

from backtrail_service.readers import registry
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.formats import stem
from backtrail_service.sources.homes import home_of, is_away, stored_source_at
from backtrail_service.sources.known import places_of
from backtrail_service.sources.model import Root, Source
from backtrail_service.sources.spellings import relative_to
from backtrail_service.store import homes
from backtrail_service.store.catalogue import StoredSource
from backtrail_service.store.store import Store
from backtrail_service.store.write import moving

logger = logging.getLogger(__name__)


async def follow_move(store: Store, home: str) -> None:
    """Take the store along to the daemon's home, if that has taken the place of the one that it was filled in.

    It has if the data folder came along, or if the former home is gone. Otherwise two homes merely share the folder.
    """
    now = homes.Residence(str(store.folder), home)
    last = await store.read(homes.residence)
    if last == now:
        return
    if last:
        former_home = last.home
        has_folder_moved = last.data_folder != now.data_folder
    else:  # a new store, or one from a release that did not note its home
        former_home = _only_home(store)
        has_folder_moved = relative_to(home, now.data_folder) is not None
    if former_home in ("", home):
        await store.write(moving.settle_in, now, former_home=home)
    elif has_folder_moved or await asyncio.to_thread(is_away, former_home):
        await store.write(moving.settle_in, now, former_home)
        logger.info("the history of the home %s now belongs to %s", former_home, home)


def _only_home(store: Store) -> str:
    """Return the home that all stored sources lie in; empty if there is no such."""
    found = set(homes_of(store.sources.values()).values()) - {""}
    return found.pop() if len(found) == 1 else ""


def homes_of(sources: Iterable[StoredSource]) -> dict[int, str]:
    """Return the home that each lasting source lies in, by its id. It is empty where the path does not tell."""
    roots = _roots_by_name()
    lasting = (source for source in sources if not source.transient)
    return {each.id: home_of(roots[each.root], each.path) if each.root in roots else "" for each in lasting}


def roots_in_projects() -> set[str]:
    """Return the names of the roots that look in the caller's working folder. Such a source has no home."""
    probe = Caller("/no-such-project", (("HOME", "/no-such-home"),))
    return {
        root.name for root in registry.roots() if any(place.startswith(probe.cwd) for place in places_of(root, probe))
    }


def inherited_sources(store: Store) -> dict[str, tuple[Source, ...]]:
    """Return the sources that each home has inherited, by its path."""
    if not store.inheritances:
        return {}
    roots = _roots_by_name()
    by_id = {source.id: source for source in store.sources.values()}
    return {
        home: tuple(_as_inherited(by_id[each], roots) for each in inheritance.sources if each in by_id)
        for home, inheritance in store.inheritances.items()
    }


def _as_inherited(stored: StoredSource, roots: dict[str, Root]) -> Source:
    source = stored.as_source(name=stored.root or stem(stored.path))
    if root := roots.get(stored.root):
        source = replace(source, name=stored_source_at(root, stored.path).name, agent=root.agent)
    return replace(source, is_foreign=True)


def _roots_by_name() -> dict[str, Root]:
    return {root.name: root for root in registry.roots()}
