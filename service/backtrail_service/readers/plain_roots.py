"""Known roots whose files the generic readers read."""

from backtrail_service.readers.base import Agent
from backtrail_service.sources.formats import FOLDER_LAYOUTS
from backtrail_service.sources.model import Layout, Root

_JSONL = FOLDER_LAYOUTS["jsonl"]
_APP_FOLDERS = ("~/.config", "~/AppData/Roaming", "~/Library/Application Support")


def _editor_state(name: str, app: str) -> Root:
    ends = ("state.vscdb", "*/state.vscdb")
    return Root(
        name, tuple(f"{base}/{app}/User/globalStorage/{end}" for base in _APP_FOLDERS for end in ends), "sqlite"
    )


AGENT = Agent(
    roots=(
        Root("clawdbot-{}", ("~/.clawdbot/agents/*/sessions",), "jsonl", _JSONL, agent="openclaw"),
        Root("gemini-sessions", ("~/.gemini/sessions",), "jsonl", _JSONL, agent="gemini"),
        Root("agents-sessions", ("~/.agents/sessions",), "jsonl", _JSONL),
        Root(
            "continue-sessions",
            ("~/.continue/sessions", "~/.config/continue/sessions"),
            "json",
            Layout(("*.json",), skip=("sessions.json",)),
            agent="continue",
        ),
        _editor_state("code-state", "Code"),
        _editor_state("cursor-state", "Cursor"),
        Root("aider-history", ("./*.aider.*.md", "./*.aider.*.markdown"), "markdown", agent="aider"),
        Root("windsurf-conv", ("~/.codeium/windsurf/**/*.pbtxt", "~/.windsurf/**/*.pbtxt"), "binary", kind="log"),
    )
)
