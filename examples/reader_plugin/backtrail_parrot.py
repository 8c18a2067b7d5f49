"""Parrot, an invented agent: a JSONL file for each session, with a header and then a row for each message.

{"parrot": 1, "id": "p1", "cwd": "/work/aviary", "model": "gpt-5"}
{"at": "2026-03-01T09:00:00Z", "who": "user", "text": "Any seed left?"}
{"at": "2026-03-01T09:00:02Z", "who": "assistant", "text": "Half a bag.", "tokens": {"in": 12, "out": 4}}
"""

from dataclasses import dataclass

from backtrail_service.plugin import (
    Agent,
    Layout,
    LineReader,
    Message,
    Part,
    Piece,
    Root,
    Row,
    Transcript,
    Usage,
    as_count,
    as_text,
    dig,
    moment,
)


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
            self._read_header(row, out)
        elif row.get("text"):
            self._read_message(row, line, out)

    def _read_header(self, row: Row, out: Transcript) -> None:
        self.model = as_text(row.get("model"))
        out.session.native_id = as_text(row.get("id"))
        out.session.cwd = as_text(row.get("cwd"))
        out.session.resume = ["parrot", "--resume", out.session.native_id]

    def _read_message(self, row: Row, line: int, out: Transcript) -> None:
        role = as_text(row.get("who"))
        is_reply = role == "assistant"
        message = Message(
            key=str(line),
            role=role,
            time=moment(row.get("at")),
            pieces=[Piece(Part.MESSAGE, as_text(row.get("text")))],
            line=line,
            model=self.model if is_reply else "",
            ends_turn=is_reply,
        )
        out.add(message)
        usage = Usage(
            key=message.key,
            time=message.time,
            model=message.model,
            tokens_in=as_count(dig(row, "tokens", "in")),
            tokens_out=as_count(dig(row, "tokens", "out")),
        )
        out.spend(usage)


CHATS = Root(
    name="parrot-chats",
    places=("$PARROT_HOME/chats", "~/.parrot/chats"),
    format="jsonl",
    layout=Layout(logs=("*.jsonl",)),
    agent="parrot",
)
AGENT = Agent(roots=(CHATS,), readers=(ParrotReader,))
