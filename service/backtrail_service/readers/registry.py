"""Every agent that backtrail knows, in order of precedence: the built-in, the registered, and those of plugins."""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from typing import Any, NamedTuple, ParamSpec, cast

from backtrail_service.readers.base import Agent, Reader
from backtrail_service.records import Problem
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.model import Root

Arguments = ParamSpec("Arguments")

ENTRY_POINT_GROUP = "backtrail.agents"

_MODULES = (
    # A fork comes before its original, whose reader would take its logs too.
    "cowork",
    "openclaude",
    "qoder",
    "iflow",
    "omp",
    "prime",
    "qclaw",
    "kimi_work",
    "positron",
    "tabnine",
    "opencode_forks",
    "vibe",
    "auggie",
    "mux",
    "qwenpaw",
    "codewhale",
    "rovo",
    "devin",
    "openclaw",
    "codex",
    "claude",
    "kilo_cli",
    "opencode",
    "gemini",
    "qwen",
    "pi",
    "plain_roots",
    "continue_dev",
    "copilot_cli",
    "dsh",
    "cline",
    "roo",
    "kilo_extension",
    "vscode_copilot",
    "cursor_ide",
    "cursor_cli",
    "cursor_transcripts",
    "codebuddy",
    "trae",
    "jetbrains_copilot",
    "goose",
    "kimi_cli",
    "kimi_code",
    "hermes",
    "zed",
    "amp",
    "antigravity",
    "kiro",
    "droid",
    "warp",
    "grok",
    "openhands",
    "crush",
    "junie",
    "forge",
    "yotta_memory",
    "claude_memory",
    "markdown_memories",
    "dsh_memory",
    "codex_notes",
    "echo_hub",
    "aider",
    "windsurf",
)

_registered: list[Agent] = []

logger = logging.getLogger(__name__)


class Plugins(NamedTuple):
    agents: list[Agent]
    failures: list[Problem]
    """Each with its entry point in the place of a path."""


def register(agent: Agent) -> None:
    """Add an agent of a higher layer, which this package may not import. A second call for it does nothing."""
    if agent not in _registered:
        _registered.append(agent)
        for cached in (agents, plugins, roots, readers_for):
            cached.cache_clear()


def for_worker(work: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Wrap work that chooses readers, so that a worker process first registers the agents that this one has."""
    return cast(Callable[Arguments, None], partial(_register_and_run, tuple(_registered), work))


@cache
def agents() -> tuple[Agent, ...]:
    return (*_built_in(), *_registered, *plugins().agents)


@cache
def plugins() -> Plugins:
    """Load the agents that other packages add. One that fails is left out, and costs no other its logs."""
    found = Plugins(agents=[], failures=[])
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
        name = f"{entry.name} = {entry.value}"
        try:
            agent = _load(entry, (*_built_in(), *_registered, *found.agents))
            guarded_roots = tuple(_guarded(root, name) for root in agent.roots)
            found.agents.append(replace(agent, roots=guarded_roots))
        except (Exception, SystemExit) as error:
            logger.warning("the plugin %s could not be loaded", entry.name, exc_info=True)
            reason = f"could not be loaded, so its logs are not read: {type(error).__name__}: {error}"
            found.failures.append(Problem(name, reason))
    return found


@cache
def roots() -> tuple[Root, ...]:
    return tuple(root for agent in agents() for root in agent.roots)


@cache
def readers_for(root_name: str) -> tuple[type[Reader], ...]:
    """Return the readers of the agent that owns a root, or all of them for a path that nobody owns."""
    owners = [agent for agent in agents() if not root_name or any(root.name == root_name for root in agent.roots)]
    return tuple(reader for agent in owners for reader in agent.readers)


def _built_in() -> tuple[Agent, ...]:
    return tuple(import_module(f"{__package__}.agents.{name}").AGENT for name in _MODULES)


def _register_and_run(registered: tuple[Agent, ...], work: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    for agent in registered:
        register(agent)
    work(*args, **kwargs)


def _load(entry: EntryPoint, others: tuple[Agent, ...]) -> Agent:
    agent = entry.load()
    if not isinstance(agent, Agent) or not all(issubclass(reader, Reader) for reader in agent.readers):
        raise TypeError("the entry point must name an Agent, whose readers are subclasses of Reader")
    names_in_use = {root.name for other in others for root in other.roots}
    if taken := [root.name for root in agent.roots if root.name in names_in_use]:
        raise ValueError(f"another agent has a root named {min(taken)}")
    return agent


def _guarded(root: Root, plugin: str) -> Root:
    """Return the root with a `more_places` that reports its failure and does not raise.

    Every call asks every root for its places, so one that raises would fail them all.
    """
    reporting = threading.Lock()

    def more_places(caller: Caller) -> list[str]:
        try:
            return list(root.more_places(caller)) if root.more_places else []
        except (Exception, SystemExit) as error:
            failure = Problem(plugin, f"failed to name more places for {root.name}: {type(error).__name__}")
            with reporting:
                if failure not in plugins().failures:
                    logger.warning("the plugin %s %s", *failure, exc_info=True)
                    plugins().failures.append(failure)
            return []

    return replace(root, more_places=more_places)
