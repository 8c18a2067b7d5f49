"""Claude.ai's export: each conversation is a list of messages, and a reply holds its tools' calls and results."""

from backtrail_service.readers.exports.base import ExportReader
from backtrail_service.readers.shapes.blocks import content_pieces, join_text
from backtrail_service.readers.shapes.odd_rows import object_rows, skip_if_odd
from backtrail_service.readers.shapes.outcomes import FAILED, SUCCEEDED
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_name, as_rows, as_text
from backtrail_service.records import Message, Part, Piece, Time


class ClaudeAiReader(ExportReader):
    agent = "claude-ai"

    @classmethod
    def claims(cls, conversation: Row) -> bool:
        return isinstance(conversation.get("chat_messages"), list)

    def id_of(self, conversation: Row) -> str:
        return as_name(conversation.get("uuid"))

    def changed(self, conversation: Row) -> Time:
        return moment(conversation.get("updated_at"))

    def read(self, conversation: Row, out: Transcript) -> None:
        out.session.title = as_text(conversation.get("name"))
        out.session.started = moment(conversation.get("created_at"))
        time = out.session.started
        for position, said in enumerate(object_rows(conversation["chat_messages"], out), 1):
            with skip_if_odd(out):
                time = moment(said["created_at"]) if said.get("created_at") else guessed(time)
                role = "user" if said["sender"] == "human" else as_text(said["sender"])
                key = as_name(said.get("uuid")) or str(position)
                if pieces := _pieces(said):
                    out.add(Message(key, role, time, pieces, ends_turn=role == "assistant"))


def _pieces(said: Row) -> list[Piece]:
    pieces = [piece for block in as_rows(said.get("content")) for piece in _block_pieces(block)]
    if not any(piece.part is Part.MESSAGE for piece in pieces):  # else `text` only repeats the blocks
        pieces += content_pieces(said.get("text"))
    for attachment in as_rows(said.get("attachments")):
        if text := as_text(attachment.get("extracted_content")):
            pieces.append(Piece(Part.INJECTED, f"{as_text(attachment.get('file_name'))}\n{text}".strip()))
    return join_text(pieces)


def _block_pieces(block: Row) -> list[Piece]:
    if block.get("type") == "voice_note":
        return content_pieces(block.get("text"))
    pieces = content_pieces(block)
    if block.get("type") == "tool_result" and isinstance(block.get("is_error"), bool):
        pieces[0].outcome = FAILED if block["is_error"] else SUCCEEDED
    return pieces
