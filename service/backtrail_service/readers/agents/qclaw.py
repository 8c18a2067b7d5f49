"""QClaw: OpenClaw's JSONL under another root."""

from backtrail_service.readers.agents.openclaw import TranscriptReader
from backtrail_service.readers.base import Agent
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.forks import belongs_to
from backtrail_service.sources.model import Layout, Root


class QclawReader(TranscriptReader):
    agent = "qclaw"

    @classmethod
    def is_in_place(cls, log: Log) -> bool:
        return belongs_to(cls.agent, log, ".qclaw")

    def resume_command(self, session_id: str) -> list[str]:
        return []  # only the app can


_LAYOUT = Layout(
    ("*.jsonl", "*.jsonl.{reset,deleted}.*"),
    indexes=("sessions.json",),
    skip=("*.checkpoint.*", "*.trajectory.jsonl*", "*.{bak,lock,tmp}"),
)

AGENT = Agent(
    roots=(Root("qclaw-{}", ("~/.qclaw/agents/*/sessions",), "jsonl", _LAYOUT, agent="qclaw"),),
    readers=(QclawReader,),
)
