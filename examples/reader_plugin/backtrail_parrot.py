"""Parrot, an invented agent: a JSONL file for each session, with a header and then a row for each message.

{"parrot": 1, "id": "p1", "cwd": "/work/aviary", "model": "gpt-5"}
{"at": "2026-03-01T09:00:00Z", "who": "user", "text": "Any seed left?"}
{"at": "2026-03-01T09:00:02Z", "who": "assistant", "text": "Half a bag.", "tokens": {"in": 12, "out": 4}}
"""

from dataclasses import dataclass

from backtrail_service.readers.base import Agent, LineReader
from backtrail_service.readers.times import moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_count, as_text, dig
from backtrail_service.records import Message, Part, Piece, Usage
from backtrail_service.sources.model import Layout, Root


@dataclass
class ParrotReader(LineReader):
    agent = "parrot"

    model: str = ""
    """A field is saved with the offset, so it is still known when only the file's new lines are read."""

    @classmethod
    def claims(cls, row: Row) -> bool:
        return "parrot" in row

    def read(self, row: Row, line: int, out: Transcript) -> None:
        if "parrot" in row:
            self.model = as_text(row.get("model"))
            out.session.native_id, out.session.cwd = as_text(row.get("id")), as_text(row.get("cwd"))
            out.session.resume = ["parrot", "--resume", out.session.native_id]
        elif text := as_text(row.get("text")):
            key, role, time = str(line), as_text(row.get("who")), moment(row.get("at"))
            is_reply = role == "assistant"
            model = self.model if is_reply else ""
            out.add(Message(key, role, time, [Piece(Part.MESSAGE, text)], line, model, ends_turn=is_reply))
            out.spend(Usage(key, time, model, as_count(dig(row, "tokens", "in")), as_count(dig(row, "tokens", "out"))))


AGENT = Agent(
    roots=(
        Root("parrot-chats", ("$PARROT_HOME/chats", "~/.parrot/chats"), "jsonl", Layout(("*.jsonl",)), agent="parrot"),
    ),
    readers=(ParrotReader,),
)
