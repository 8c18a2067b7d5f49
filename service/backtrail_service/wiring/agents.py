"""What each agent needs, and where. To add one, write a subclass of `Agent` and list it in `AGENTS`."""

import os
import shlex
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, ClassVar

from backtrail_service.sources.caller import Caller
from backtrail_service.wiring import texts
from backtrail_service.wiring.editing import find
from backtrail_service.wiring.formats import read_document
from backtrail_service.wiring.json_document import JsonDocument
from backtrail_service.wiring.model import APPROVALS, Entry, FileReport, Target, UnusableFileError

READ_ONLY_TOOLS = (
    "search",
    "open",
    "session",
    "timeline",
    "commands",
    "now",
    "why",
    "handoff",
    "memory_search",
    "memory_list",
)
SERVER = "MCP server"
OWN_VARIABLES = ("BACKTRAIL_HOME", "BACKTRAIL_CONFIG", "BACKTRAIL_MODELS")

# Codex trusts a hook by its content, so a new value here would switch off every installed hook.
_HOOK_TIMEOUT_S = 10
_ASKS_TO_WRITE = "It asks you before a tool changes a memory."


class Agent(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    command: ClassVar[str] = ""
    """Its program, where finding that on the PATH proves the agent."""

    def __init__(self, caller: Caller, program: Sequence[str], recall: bool) -> None:
        self.caller = caller
        self.program = list(program)
        self.recall = recall

    @property
    @abstractmethod
    def folder(self) -> str:
        """Where it keeps its settings."""

    @abstractmethod
    def targets(self) -> list[Target]: ...

    @abstractmethod
    def approvals(self) -> list[str]:
        """Return what the agent will ask of the user, or will not."""

    def obstacles(self) -> list[str]:
        """Return what keeps the wiring from working until the user acts."""
        return []

    def consequences(self, files: list[FileReport]) -> list[str]:
        """Return what the user will notice of these edits."""
        return []

    def is_present(self, search_path: str) -> bool:
        return os.path.isdir(self.folder) or bool(self.command and shutil.which(self.command, path=search_path))

    def _file(self, *names: str) -> str:
        return os.path.join(self.folder, *names)

    def _unless_strict(self, name: str) -> list[str]:
        """Return an obstacle if a file that the agent reads as plain JSON is not that."""
        with suppress(OSError, UnusableFileError):  # which is reported for the file itself
            document = read_document(self._file(name), "json")
            if isinstance(document, JsonDocument) and not document.is_strict:
                return [f"It ignores its {name} as long as that has comments or trailing commas."]
        return []

    def _server(self, table: str, **more: Any) -> Entry:
        return Entry(
            SERVER, (table, "backtrail"), {"command": self.program[0], "args": [*self.program[1:], "mcp"]} | more
        )

    def _hooks(self, start: str, prompt: str, shape: Callable[[str], dict[str, Any]]) -> list[Entry]:
        """Return the hooks under the agent's names for the two events. `shape` wraps a command line."""
        events = {"start": start, "prompt": prompt} if self.recall else {"start": start}
        return [
            Entry(
                name=f"{hook} hook",
                keys=("hooks", event),
                value=shape(shlex.join([*self.program, "hook", hook])),
                marker=rf"backtrail\S* hook {hook}\b",
            )
            for hook, event in events.items()
        ]

    def _skill(self, folder: str = "~/.agents") -> Target:
        path = os.path.join(self.caller.absolute(folder), "skills", texts.SKILL_NAME, "SKILL.md")
        return _whole_file(path, "skill", texts.SKILL)


class Claude(Agent):
    name = "claude"
    title = "Claude Code"
    command = "claude"

    @property
    def folder(self) -> str:
        return self.caller.variable_path("CLAUDE_CONFIG_DIR") or self.caller.absolute("~/.claude")

    def targets(self) -> list[Target]:
        state = os.path.join(self.caller.variable_path("CLAUDE_CONFIG_DIR") or self.caller.home, ".claude.json")
        if os.path.exists(self._file(".config.json")):  # its older name, which wins
            state = self._file(".config.json")
        # Without alwaysLoad the model sees only the tools' names, and Claude Code does not wait for the server.
        server = self._server("mcpServers", type="stdio", alwaysLoad=True)
        rules = [f"mcp__backtrail__{tool}" for tool in READ_ONLY_TOOLS]
        allowed = [Entry(f"approval of {rule}", ("permissions", "allow"), rule, f'^"{rule}"$') for rule in rules]
        hooks = self._hooks("SessionStart", "UserPromptSubmit", _group)
        return [
            Target(state, "json", [server], lock=f"{state}.lock"),
            Target(self._file("settings.json"), "json", [*hooks, *allowed]),
            self._skill(self.folder),
        ]

    def approvals(self) -> list[str]:
        return [_ASKS_TO_WRITE]

    def obstacles(self) -> list[str]:
        obstacles = self._unless_strict("settings.json")
        with suppress(OSError, UnusableFileError):  # which is reported for the file itself
            if read_document(self._file("settings.json"), "json").get(("disableAllHooks",)) is True:
                obstacles.append("No hook runs while `disableAllHooks` is set in its settings.json.")
        return obstacles


class Codex(Agent):
    name = "codex"
    title = "Codex"
    command = "codex"

    @property
    def folder(self) -> str:
        return self.caller.variable_path("CODEX_HOME") or self.caller.absolute("~/.codex")

    def targets(self) -> list[Target]:
        # Codex gives a server only the variables that its entry names.
        variables = [*OWN_VARIABLES, "XDG_DATA_HOME", "XDG_CONFIG_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR"]
        return [
            Target(self._file("config.toml"), "toml", [self._server("mcp_servers", env_vars=variables)]),
            self._hooks_file(),
            self._skill(),
        ]

    def approvals(self) -> list[str]:
        return [_ASKS_TO_WRITE]

    def obstacles(self) -> list[str]:
        obstacles = self._unless_strict("hooks.json")
        with suppress(OSError, UnusableFileError):  # which is reported for the file itself
            if not all(map(self._was_trusted, self._hooks_file().entries)):
                obstacles.append('Start `codex` and trust the hooks under "Hooks need review", or it skips them.')
        return obstacles

    def consequences(self, files: list[FileReport]) -> list[str]:
        edits = [edit for file in files if file.action == "changed" for edit in file.edits]
        if any(edit.before and edit.keys[:1] == ("hooks",) for edit in edits):
            return ["It asks you to trust a hook again if that has changed, or stood after one that is now gone."]
        return []

    def _hooks_file(self) -> Target:
        return Target(self._file("hooks.json"), "json", self._hooks("SessionStart", "UserPromptSubmit", _group))

    def _was_trusted(self, hook: Entry) -> bool:
        """Tell whether Codex has a hash for the hook's position. Only Codex can tell whether it still fits."""
        found = find(read_document(self._file("hooks.json"), "json"), hook)
        states = read_document(self._file("config.toml"), "toml").get(("hooks", "state"))
        if found is None or not isinstance(states, dict):
            return False
        event = {"SessionStart": "session_start", "UserPromptSubmit": "user_prompt_submit"}[str(hook.keys[-1])]
        position = f"hooks.json:{event}:{found.keys[-1]}:0"
        folders = (self.folder, os.path.realpath(self.folder))
        return any(os.path.join(folder, position) in states for folder in folders)


class Gemini(Agent):
    name = "gemini"
    title = "Gemini CLI"
    command = "gemini"

    @property
    def folder(self) -> str:
        return os.path.join(self.caller.variable_path("GEMINI_CLI_HOME") or self.caller.home, ".gemini")

    def targets(self) -> list[Target]:
        hooks = self._hooks("SessionStart", "BeforeAgent", lambda command: _group(command, _HOOK_TIMEOUT_S * 1000))
        policy = texts.gemini_policy(READ_ONLY_TOOLS)
        return [
            Target(self._file("settings.json"), "json", [self._server("mcpServers"), *hooks]),
            _whole_file(self._file("policies", "backtrail.toml"), APPROVALS, policy),
            self._skill(os.path.join(os.path.dirname(self.folder), ".agents")),
        ]

    def approvals(self) -> list[str]:
        return [f"{_ASKS_TO_WRITE} It starts the server only in folders that you trust."]


class Opencode(Agent):
    name = "opencode"
    title = "opencode"
    command = "opencode"

    @property
    def folder(self) -> str:
        base = self.caller.variable_path("XDG_CONFIG_HOME") or self.caller.absolute("~/.config")
        return os.path.join(base, "opencode")

    def targets(self) -> list[Target]:
        server = Entry(SERVER, ("mcp", "backtrail"), {"type": "local", "command": [*self.program, "mcp"]})
        plugin = texts.opencode_plugin(self.program, self.recall, _HOOK_TIMEOUT_S)
        return [
            Target(self._settings(server), "json", [server]),
            _whole_file(self._file("plugins", "backtrail.js"), "plugin for the hooks", plugin),
            self._skill(),
        ]

    def approvals(self) -> list[str]:
        return [
            "It runs MCP tools without asking, also those that change memories."
            ' To be asked, set "permission": {"backtrail_memory_*": "ask"}.'
        ]

    def _settings(self, server: Entry) -> str:
        """Return the file that has the server, or else the one that exists. opencode merges them."""
        paths = map(self._file, ("opencode.jsonc", "opencode.json", "config.json"))
        existing = [path for path in paths if os.path.lexists(path)]
        for path in existing:
            with suppress(OSError, UnusableFileError):
                if find(read_document(path, "json"), server):
                    return path
        return existing[0] if existing else self._file("opencode.json")


class Cursor(Agent):
    name = "cursor"
    title = "Cursor"
    command = "cursor-agent"

    @property
    def folder(self) -> str:
        return self.caller.absolute("~/.cursor")

    def targets(self) -> list[Target]:
        # Cursor also runs Claude Code's hooks, and drops one only if the command line is the same.
        hooks = self._hooks(
            "sessionStart", "beforeSubmitPrompt", lambda command: {"command": command, "timeout": _HOOK_TIMEOUT_S}
        )
        return [
            Target(self._file("mcp.json"), "json", [self._server("mcpServers", type="stdio")]),
            Target(self._file("hooks.json"), "json", hooks, header={"version": 1}),
            self._skill(),
        ]

    def approvals(self) -> list[str]:
        return ["Approve the server and its tools when it asks. No tool was approved for you."]


class Copilot(Agent):
    name = "copilot"
    title = "Copilot CLI"

    @property
    def folder(self) -> str:
        return self.caller.variable_path("COPILOT_HOME") or self.caller.absolute("~/.copilot")

    def targets(self) -> list[Target]:
        # "tools" says which the model is offered, and approves none.
        server = self._server("mcpServers", type="local", tools=["*"])
        hooks = self._hooks("sessionStart", "userPromptSubmitted", _copilot_hook)
        return [
            Target(self._file("mcp-config.json"), "json", [server]),
            Target(self._file("hooks", "backtrail.json"), "json", hooks, header={"version": 1}),
            self._skill(),
        ]

    def approvals(self) -> list[str]:
        return ["Approve the tools when it asks. No tool was approved for you."]


AGENTS: dict[str, type[Agent]] = {agent.name: agent for agent in (Claude, Codex, Gemini, Opencode, Cursor, Copilot)}


def _whole_file(path: str, name: str, text: str) -> Target:
    return Target(path, "text", [Entry(name, (), text)])


def _group(command: str, timeout: int = _HOOK_TIMEOUT_S) -> dict[str, Any]:
    return {"hooks": [{"type": "command", "command": command, "timeout": timeout}]}


def _copilot_hook(command: str) -> dict[str, Any]:
    return {"type": "command", "bash": f"{command} --format copilot", "timeoutSec": _HOOK_TIMEOUT_S}
