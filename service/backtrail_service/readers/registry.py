"""Every agent that backtrail knows, in order of precedence."""

from functools import cache
from importlib import import_module
from importlib.metadata import entry_points

from backtrail_service.readers.base import Agent, Reader
from backtrail_service.sources.model import Root

ENTRY_POINT_GROUP = "backtrail.agents"

_MODULES = (
    "openclaw",
    "codex",
    "claude",
    "opencode",
    "kilo_cli",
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
    "yotta_memory",
    "claude_memory",
    "markdown_memories",
    "dsh_memory",
    "codex_notes",
    "echo_hub",
    "aider",
    "windsurf",
)


@cache
def agents() -> tuple[Agent, ...]:
    built_in = (import_module(f"{__package__}.agents.{name}").AGENT for name in _MODULES)
    own_memory = import_module("backtrail_service.memory.reader").AGENT  # lives beside the tables that it reads
    return (*built_in, own_memory, *(plugin.load() for plugin in entry_points(group=ENTRY_POINT_GROUP)))


@cache
def roots() -> tuple[Root, ...]:
    return tuple(root for agent in agents() for root in agent.roots)


@cache
def readers_for(root_name: str) -> tuple[type[Reader], ...]:
    """The readers of the agent that owns a root, or all of them for a path that nobody owns."""
    owners = [agent for agent in agents() if not root_name or any(root.name == root_name for root in agent.roots)]
    return tuple(reader for agent in owners for reader in agent.readers)
