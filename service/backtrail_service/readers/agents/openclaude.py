"""OpenClaude: Claude Code's logs under another root."""

from backtrail_service.readers.agents.claude import ClaudeReader
from backtrail_service.readers.base import Agent
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.forks import belongs_to
from backtrail_service.readers.transcript import Transcript
from backtrail_service.sources.model import Layout, Root


class OpenClaudeReader(ClaudeReader):
    agent = "openclaude"

    @classmethod
    def is_in_place(cls, log: Log) -> bool:
        return belongs_to(cls.agent, log, ".openclaude")

    def begin(self, log: Log, out: Transcript) -> None:
        super().begin(log, out)
        if not self.is_subagent:
            out.session.resume = ["openclaude", "--resume", log.stem]


AGENT = Agent(
    roots=(
        Root(
            "openclaude-projects",
            ("$OPENCLAUDE_CONFIG_DIR/projects/*", "~/.openclaude/projects/*"),
            "jsonl",
            Layout(("*.jsonl", "*/subagents/**/agent-*.jsonl")),
            agent="openclaude",
        ),
    ),
    readers=(OpenClaudeReader,),
)
