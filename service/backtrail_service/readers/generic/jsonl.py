"""JSONL: one session a file, one message a line."""

from backtrail_service.readers.base import LineReader
from backtrail_service.readers.generic import objects
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_name, as_text, first


class JsonlReader(LineReader):
    version = 2
    global_ids = False

    @classmethod
    def claims(cls, row: Row) -> bool:
        return True

    def read(self, row: Row, line: int, out: Transcript) -> None:
        row = objects.lower_keys(row)
        session = out.session
        session.native_id = session.native_id or as_name(first(row, *objects.SESSION_FIELDS))
        message = objects.to_message(row, str(line), line)
        if message.role == "session":
            session.title = as_text(first(row, *objects.TITLE_FIELDS))
            session.cwd = as_text(row.get("cwd"))
        # Every event has a type, so a type alone makes a message only of one that says something.
        elif message.role and (message.pieces or "role" in row or "role" in objects.envelope_content(row)):
            objects.add(message, row, out)
