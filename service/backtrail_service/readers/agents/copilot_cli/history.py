"""The document that the first releases wrote for each session."""

from backtrail_service.readers.agents.copilot_cli.common import WRAPPERS, identify, logged_sessions, own_words, turn_key
from backtrail_service.readers.base import DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.completions import completion_pieces
from backtrail_service.readers.shapes.own_words import keep_own_words
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.values import as_row, as_rows, as_text
from backtrail_service.records import Message, Part


class HistoryReader(DocumentReader):
    """Reads what was sent to the model, unless resuming the session has converted it to events."""

    agent = "copilot"
    version = 2
    files = ("*.json",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        return {"sessionId", "chatMessages"} <= as_row(log.json).keys()

    def read(self, log: Log) -> None:
        session_id = as_text(log.json["sessionId"]) or log.stem
        if session_id in logged_sessions(log, "../session-state"):
            log.slots.add(session_id)
            return
        out = log.transcript(session_id)
        turns = 0
        identify(out.session, session_id)
        out.session.started = moment(log.json.get("startTime"))
        out.session.model = as_text(log.json.get("selectedModel"))
        time = guessed(out.session.started) if out.session.started.instant else log.modified
        for position, said in enumerate(as_rows(log.json["chatMessages"]), 1):
            role = as_text(said.get("role"))
            pieces = completion_pieces(said, WRAPPERS)
            if role == "user":
                turns += 1
            is_answer = role == "assistant" and not said.get("tool_calls")
            text = "".join(piece.text for piece in pieces if piece.part is Part.MESSAGE)
            key = turn_key(turns, role, text) if role == "user" or is_answer else str(position)
            if role == "user":
                pieces = keep_own_words(pieces, own_words)
            out.add(Message(key, role, time, pieces, position, copyable=True, ends_turn=is_answer))
