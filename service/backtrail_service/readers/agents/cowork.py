"""Claude Desktop's Cowork: Claude Code's logs, in a folder for each session, with a file of metadata beside that."""

import os

from backtrail_service.readers.agents.claude import ClaudeReader
from backtrail_service.readers.base import Agent
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.editors import app_places
from backtrail_service.readers.shapes.forks import belongs_to
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_row, as_text
from backtrail_service.sources.model import Layout, Root

_FOLDER = "local-agent-mode-sessions"
_PROJECT = "*/*/local_*/.claude/projects/*"
_STORE_BUILD = "Packages/Claude_*/LocalCache/Roaming/Claude"


class CoworkReader(ClaudeReader):
    agent = "cowork"

    @classmethod
    def is_in_place(cls, log: Log) -> bool:
        return belongs_to(cls.agent, log, _FOLDER) and ".claude" in log.folder.split(os.sep)

    def begin(self, log: Log, out: Transcript) -> None:
        super().begin(log, out)
        out.session.resume = []  # only the app can
        self._describe(log, out)

    def catch_up(self, log: Log, out: Transcript) -> None:
        super().catch_up(log, out)
        self._describe(log, out)

    def _describe(self, log: Log, out: Transcript) -> None:
        """Take the title and the project. The rows' own `cwd` is a path in a virtual machine."""
        metadata = _metadata(log)
        folders = metadata.get("userSelectedFolders")
        if isinstance(folders, list) and folders:
            out.session.cwd = as_text(folders[0])
        if not self.is_subagent:
            out.session.title = as_text(metadata.get("title")) or out.session.title


def _metadata(log: Log) -> Row:
    """Return the session's metadata. It also holds the account and its servers' secrets, so take named fields only."""
    upwards = log.folder.split(os.sep)[::-1]
    depth = upwards.index(".claude") + 1
    return as_row(log.json_beside(*[os.pardir] * (depth + 1), f"{upwards[depth]}.json"))


AGENT = Agent(
    roots=(
        Root(
            "cowork-sessions",
            (
                *app_places(("Claude",), _FOLDER),
                f"$LOCALAPPDATA/{_STORE_BUILD}/{_FOLDER}",
                f"~/AppData/Local/{_STORE_BUILD}/{_FOLDER}",
            ),
            "jsonl",
            Layout((f"{_PROJECT}/*.jsonl", f"{_PROJECT}/*/subagents/agent-*.jsonl"), skip=("skills-plugin",)),
            agent="cowork",
        ),
    ),
    readers=(CoworkReader,),
)
