"""Grok Build's copy of what the model sees, for sessions that have no log of updates."""

import os
from pathlib import PurePath

from backtrail_service.readers.agents.grok.common import identify, prompt_pieces
from backtrail_service.readers.base import DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.completions import completion_pieces
from backtrail_service.readers.shapes.digests import Occurrences, content_digest
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.tools import tool_call
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import guessed
from backtrail_service.readers.values import Row, as_row, as_text, first
from backtrail_service.records import Message, Part, Piece

_ROLES = {
    "system": "system",
    "user": "user",
    "reasoning": "assistant",
    "assistant": "assistant",
    "backend_tool_call": "assistant",
    "tool_result": "tool",
    "tool": "tool",
}
_TYPED_REASONS = (None, "interjection")


class ChatHistoryReader(DocumentReader):
    """Reads the file whole, since a compaction rewrites it."""

    agent = "grok"
    files = ("chat_history.jsonl",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        # The first version's rows are any chat's, so only the place tells.
        has_summary = os.path.isfile(os.path.join(log.folder, "summary.json"))
        return has_summary or PurePath(log.path).match("sessions/*/*/*")

    def read(self, log: Log) -> None:
        out = log.transcript()
        identify(log, out.session)
        time = guessed(out.session.started) if out.session.started.instant else log.modified
        occurrences = Occurrences()
        for line, row in log.rows(out):
            with skip_if_odd(out):
                kind = as_text(first(row, "type", "role"))
                role = _ROLES.get(kind, "")
                if role and (pieces := _pieces(kind, row)):
                    key = occurrences.key(content_digest(role, pieces))
                    message = Message(key, role, time, pieces, line, model=as_text(row.get("model_id")))
                    message.counted = kind not in ("system", "reasoning")
                    message.ends_turn = is_final_answer(role, pieces)
                    out.add(message)


def _pieces(kind: str, row: Row) -> list[Piece]:
    if kind == "user":
        if row.get("synthetic_reason") in _TYPED_REASONS:
            return prompt_pieces(row.get("content"))
        return content_pieces(row.get("content"), Part.INJECTED)
    if kind == "reasoning":
        return content_pieces(first(row, "summary", "content"), Part.REASONING)
    if kind == "backend_tool_call":
        call = as_row(row.get("kind"))
        return [tool_call(call.get("tool_type"), first(call, "action", "input"), call.get("id"))]
    return completion_pieces(row | {"role": _ROLES[kind]})
