"""A caller's sources: its explicit paths, else the known roots and its config."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from backtrail_service.errors import PreconditionError
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.config import Config, load_config
from backtrail_service.sources.explicit import Recognises, explicit_sources
from backtrail_service.sources.homes import OtherHome, in_other_home
from backtrail_service.sources.known import PlaceSources, sources_by_place
from backtrail_service.sources.model import Root, Source
from backtrail_service.sources.named import NO_NAMED_LOGS, NamedLogs
from backtrail_service.sources.spellings import folded

OwnSources = Callable[[Caller, Config], list[Source]]
"""Gives the sources that the daemon itself keeps for a caller."""


_REMEMBERED = 8


class _Located(NamedTuple):
    source: Source
    real_path: str


@dataclass(frozen=True, eq=False)
class Resolved:
    """A caller's config and sources. Without explicit paths, this is the same object until either changes."""

    config: Config
    sources: list[Source]
    """In order of precedence. Some may turn out to hold no logs."""
    inherited: Sequence[Source] = ()
    """Sources that came with a move or a restore, and that no root leads to. Their paths are never read."""


class _HomePlace(NamedTuple):
    home: OtherHome
    place: PlaceSources


def resolve(
    caller: Caller,
    paths: Sequence[str],
    roots: Sequence[Root],
    stored: Mapping[str, Sequence[str]],
    recognises: Recognises,
    may_be_empty: bool,
    own_sources: OwnSources,
    quiet_since: Mapping[str, float],
    inherited: tuple[Source, ...] = (),
    named: NamedLogs = NO_NAMED_LOGS,
) -> Resolved:
    """Load the caller's config and find its sources. This asks the disk, so it runs in a thread."""
    config = load_config(caller)
    if unknown := set(config.exclusions.agents) - {root.agent for root in roots}:
        message = f"cannot use the config file {config.path}: it excludes {min(unknown)!r}, which is no known agent"
        raise PreconditionError(message, "BAD_CONFIG", {"path": config.path})
    if paths:
        found = [
            source
            for path in paths
            for source in explicit_sources(caller.absolute(path), roots, recognises, may_be_empty)
        ]
        return Resolved(config, _without_repeats(map(_locate, found)))
    others = tuple(map(_locate, (*own_sources(caller, config), *config.sources)))
    places = tuple(sources_by_place(roots, caller, stored, quiet_since))
    in_other_homes = tuple(
        _HomePlace(home, place)
        for home in config.homes
        for place in sources_by_place(roots, home.caller, stored, quiet_since)
    )
    return _combine(config, places, in_other_homes, others, inherited, named)


def _locate(source: Source) -> _Located:
    return _Located(source, os.path.realpath(source.path))


@lru_cache(_REMEMBERED)
def _combine(
    config: Config,
    places: tuple[PlaceSources, ...],
    in_other_homes: tuple[_HomePlace, ...],
    others: tuple[_Located, ...],
    inherited: tuple[Source, ...],
    named: NamedLogs,
) -> Resolved:
    known: list[_Located] = []
    for place in places:
        known += map(_Located, place.sources.values(), place.real_paths)
    for home, place in in_other_homes:
        known += map(_Located, (in_other_home(source, home) for source in place.sources.values()), place.real_paths)
    in_projects = named.reached_from(each.source for each in (*known, *others)) if named.logs else []
    sources = _without_repeats((*known, *others, *map(_locate, in_projects)))
    found = {(source.path, source.read_key) for source in sources} if inherited else set()
    only_stored = [source for source in inherited if (source.path, source.read_key) not in found]
    return Resolved(config, _with_defaults(sources, config), _with_defaults(only_stored, config))


def _with_defaults(sources: list[Source], config: Config) -> list[Source]:
    return [source if source.kind in config.default_scope else replace(source, default_on=False) for source in sources]


def _without_repeats(with_real_paths: Iterable[_Located]) -> list[Source]:
    """Return the first of the sources that read one place in one way. A disk may ignore how a name is spelled."""
    unique: dict[object, Source] = {}
    first_spellings: dict[str, str] = {}
    for source, real_path in with_real_paths:
        first = first_spellings.setdefault(folded(real_path), real_path)
        place = first if first == real_path or _is_same_file(first, real_path) else real_path
        unique.setdefault((source.format, place, source.options), source)
    return list(unique.values())


def _is_same_file(one: str, other: str) -> bool:
    try:
        return os.path.samefile(one, other)
    except OSError:
        return False
