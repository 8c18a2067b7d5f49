"""Gemini CLI: a journal for each session and sub-agent, and before that one JSON document."""

from itertools import islice

from backtrail_service.readers.base import Agent, DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.gemini_chat import Chat, WholeChatReader
from backtrail_service.sources.formats import FOLDER_LAYOUTS
from backtrail_service.sources.model import Layout, Root

_SNIFFED_ROWS = 4


class JournalReader(DocumentReader):
    """Replays a journal whole. It is no line reader, since a later row can take back earlier messages."""

    agent = "gemini"
    version = 2
    marks_turn_ends = True
    files = ("*.jsonl",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        rows = islice(log.rows(), _SNIFFED_ROWS)
        return any({"sessionId", "projectHash"} <= row.keys() or row.get("type") == "gemini" for _, row in rows)

    def read(self, log: Log) -> None:
        chat = Chat(log)
        chat.replay()
        chat.finish(self.agent)


class GeminiChatReader(WholeChatReader):
    agent = "gemini"


def _prefer_journal(path: str) -> tuple[str, int]:
    """Rank a journal above the document of the same name, which resuming converts and leaves behind."""
    name, _, suffix = path.rpartition(".")
    return name, int(suffix == "jsonl")


AGENT = Agent(
    roots=(
        Root("gemini-sessions", ("~/.gemini/sessions",), "jsonl", FOLDER_LAYOUTS["jsonl"], agent="gemini"),
        Root(
            "gemini-chats",
            ("$GEMINI_CLI_HOME/.gemini/tmp", "~/.gemini/tmp"),
            "jsonl",
            Layout(("*/chats/session-*.{json,jsonl}", "*/chats/*/*.{json,jsonl}"), rank=_prefer_journal),
            agent="gemini",
        ),
    ),
    readers=(JournalReader, GeminiChatReader),
)
