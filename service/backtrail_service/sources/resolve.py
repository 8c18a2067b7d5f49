"""A caller's sources: its explicit paths, else the known roots and its config."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from backtrail_service.errors import PreconditionError
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.config import Config, load_config
from backtrail_service.sources.explicit import Recognises, explicit_sources
from backtrail_service.sources.known import known_sources
from backtrail_service.sources.model import Root, Source

OwnSources = Callable[[Caller, Config], list[Source]]
"""Gives the sources that the daemon itself keeps for a caller."""


@dataclass(frozen=True)
class Resolved:
    config: Config
    sources: list[Source]
    """In order of precedence. Some may turn out to hold no logs."""


def resolve(
    caller: Caller,
    paths: Sequence[str],
    roots: Sequence[Root],
    stored: Mapping[str, list[str]],
    recognises: Recognises,
    may_be_empty: bool,
    own_sources: OwnSources,
) -> Resolved:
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
    else:
        found = [
            source if source.kind in config.default_scope else replace(source, default_on=False)
            for source in (*known_sources(roots, caller, stored), *own_sources(caller, config), *config.sources)
        ]
    unique: dict[object, Source] = {}
    for source in found:
        unique.setdefault((source.format, os.path.realpath(source.path), source.options), source)
    return Resolved(config, list(unique.values()))
