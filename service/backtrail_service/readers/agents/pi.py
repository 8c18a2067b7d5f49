"""pi: a JSONL file for each session, in a folder for each project."""

import os
from collections.abc import Iterator

from backtrail_service.readers.base import Agent
from backtrail_service.readers.places import configured_folder
from backtrail_service.readers.shapes.pi_records import PiRecordReader
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.model import Layout, Root


class PiReader(PiRecordReader):
    agent = "pi"

    def resume_command(self, session_id: str) -> list[str]:
        return ["pi", "--session", session_id]


def _configured_sessions(caller: Caller) -> Iterator[str]:
    home = caller.variable_path("PI_CODING_AGENT_DIR") or caller.absolute("~/.pi/agent")
    yield configured_folder(caller, os.path.join(home, "settings.json"), "sessionDir", base=caller.cwd)


AGENT = Agent(
    roots=(
        Root(
            "pi-sessions",
            ("$PI_CODING_AGENT_SESSION_DIR", "$PI_CODING_AGENT_DIR/sessions", "~/.pi/agent/sessions"),
            "jsonl",
            Layout(("*.jsonl", "*/*.jsonl")),
            agent="pi",
            more_places=_configured_sessions,
        ),
    ),
    readers=(PiReader,),
)
