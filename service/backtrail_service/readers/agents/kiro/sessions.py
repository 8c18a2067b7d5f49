"""Kiro's JSONL files, each with a JSON file beside it that describes the session."""

from dataclasses import dataclass, field

from backtrail_service.readers.agents.kiro.common import call_piece, message_key, result_piece, resume_command
from backtrail_service.readers.base import LineReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import join_text
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.outcomes import CommandTracker
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_name, as_row, as_rows, as_text, dig
from backtrail_service.records import Message, Part, Piece

_ROLES = {"Prompt": "user", "AssistantMessage": "assistant", "ToolResults": "tool", "Compaction": "system"}
_COUNTERS = Counters(
    "input_token_count", "output_token_count", "cache_read_input_token_count", "cache_write_input_token_count"
)


@dataclass
class SessionReader(LineReader, CommandTracker):
    agent = "kiro"

    prompt_time: str = ""
    """Only prompts are dated, so the rest of a turn gets this as a guess."""
    seen: dict[str, int] = field(default_factory=dict)

    @classmethod
    def claims(cls, row: Row) -> bool:
        return as_text(row.get("kind")) in _ROLES and "version" in row and isinstance(row.get("data"), dict)

    def begin(self, log: Log, out: Transcript) -> None:
        out.session.native_id = log.stem
        out.session.resume = resume_command(log.stem)

    def read(self, row: Row, line: int, out: Transcript) -> None:
        role = _ROLES.get(as_text(row.get("kind")))
        if role is None:
            return
        data = row["data"]
        own_time = as_name(dig(data, "meta", "timestamp"))
        self.prompt_time = own_time or self.prompt_time
        time = moment(own_time) if own_time else guessed(moment(self.prompt_time))
        blocks = (self._piece(block.get("kind"), block.get("data")) for block in as_rows(data.get("content")))
        pieces = join_text([Piece(Part.SUMMARY, as_text(data.get("summary"))), *filter(None, blocks)])
        if pieces:
            self.note_calls(pieces)
            message = Message(message_key(role, pieces, self.seen), role, time, pieces, line, counted=role != "system")
            message.ends_turn = is_final_answer(role, pieces)
            out.add(message)

    def catch_up(self, log: Log, out: Transcript) -> None:
        described = as_row(log.json_beside(f"{log.stem}.json"))
        state = as_row(described.get("session_state"))
        session = out.session
        session.title = as_text(described.get("title"))
        session.cwd = as_text(described.get("cwd"))
        session.model = as_text(dig(state, "rts_model_state", "model_info", "model_id"))
        if created := described.get("created_at"):
            session.started = moment(created)
        for number, turn in enumerate(as_rows(dig(state, "conversation_metadata", "user_turn_metadatas"))):
            ended = moment(turn.get("end_timestamp"))
            time = ended if ended.instant else guessed(session.started)
            out.spend(_COUNTERS.usage(turn, str(number), time, session.model))

    def _piece(self, kind: object, data: object) -> Piece | None:
        if kind == "text":
            return Piece(Part.MESSAGE, as_text(data))
        fields = as_row(data)
        call_id = as_name(fields.get("toolUseId"))
        if kind == "thinking":
            return Piece(Part.REASONING, as_text(fields.get("text")))
        if kind == "toolUse":
            return call_piece(fields.get("name"), fields.get("input"), call_id)
        if kind == "toolResult":
            outputs = [block.get("data") for block in as_rows(fields.get("content")) if block.get("kind") != "image"]
            return result_piece(outputs, call_id, fields.get("status"), is_command=call_id in self.open_commands)
        return None
