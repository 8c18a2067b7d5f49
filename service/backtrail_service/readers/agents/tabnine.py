"""Tabnine CLI: Gemini CLI's journal, in which a reply has the type `tabnine`."""

from backtrail_service.readers.agents.gemini import JournalReader
from backtrail_service.readers.base import Agent
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.forks import belongs_to
from backtrail_service.readers.values import as_text
from backtrail_service.sources.model import Layout, Root


class TabnineReader(JournalReader):
    agent = "tabnine"

    @classmethod
    def is_in_place(cls, log: Log) -> bool:
        return belongs_to(cls.agent, log, ".tabnine")

    def read(self, log: Log) -> None:
        super().read(log)
        session = log.transcript().session
        _, header = next(log.rows())
        folders = header.get("directories")
        if not session.cwd and isinstance(folders, list) and folders:
            session.cwd = as_text(folders[0])


AGENT = Agent(
    roots=(
        Root(
            "tabnine-chats",
            ("$GEMINI_CLI_HOME/.tabnine/agent/tmp", "~/.tabnine/agent/tmp"),
            "jsonl",
            Layout(("*/chats/session-*.jsonl", "*/chats/*/*.jsonl")),
            agent="tabnine",
        ),
    ),
    readers=(TabnineReader,),
)
