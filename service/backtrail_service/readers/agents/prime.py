"""Prime Agent: pi's records, all in one folder."""

from backtrail_service.readers.base import Agent
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.forks import belongs_to
from backtrail_service.readers.shapes.pi_records import PiRecordReader
from backtrail_service.sources.model import Layout, Root


class PrimeReader(PiRecordReader):
    agent = "prime"

    @classmethod
    def is_in_place(cls, log: Log) -> bool:
        return belongs_to(cls.agent, log, ".prime")

    def resume_command(self, session_id: str) -> list[str]:
        return ["prime-agent", "--resume", session_id]


AGENT = Agent(
    roots=(
        Root(
            "prime-sessions",
            ("$PRIME_AGENT_CODING_AGENT_DIR/sessions", "~/.prime/agent/sessions"),
            "jsonl",
            Layout(("*.jsonl",)),
            agent="prime",
        ),
    ),
    readers=(PrimeReader,),
)
