"""iFlow CLI: rows in Claude Code's shape around the tools of Gemini CLI."""

from dataclasses import dataclass, field

from backtrail_service.readers.base import Agent, LineReader
from backtrail_service.readers.families.claude_prompts import prompt_pieces
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import as_blocks, content_pieces, join_text
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.digests import digest
from backtrail_service.readers.shapes.forks import belongs_to
from backtrail_service.readers.shapes.gemini_parts import part_pieces
from backtrail_service.readers.shapes.outcomes import FAILED
from backtrail_service.readers.shapes.recent import remember
from backtrail_service.readers.shapes.tools import tool_result
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_name, as_row, as_text, dig
from backtrail_service.records import Message, Part, Piece
from backtrail_service.sources.model import Layout, Root

_COUNTERS = Counters("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


@dataclass
class IflowReader(LineReader):
    agent = "iflow"

    calls: dict[str, str] = field(default_factory=dict)
    """By id, digests of the turn's latest calls. The rows of a reply that streams repeat each other's."""

    @classmethod
    def is_in_place(cls, log: Log) -> bool:
        return belongs_to(cls.agent, log, ".iflow")

    @classmethod
    def claims(cls, row: Row) -> bool:
        return row.get("type") in ("user", "assistant") and "uuid" in row and "content" in as_row(row.get("message"))

    def begin(self, log: Log, out: Transcript) -> None:
        out.session.native_id = log.stem
        out.session.resume = ["iflow", "--resume", log.stem]

    def read(self, row: Row, line: int, out: Transcript) -> None:
        session = out.session
        session.cwd = session.cwd or as_text(row.get("cwd"))
        session.branch = as_text(row.get("gitBranch")) or session.branch
        if row.get("type") == "assistant":
            self._read_reply(row, line, out)
        elif row.get("type") == "user":
            pieces = _user_pieces(row)
            if any(piece.part is Part.MESSAGE for piece in pieces):
                self.calls = {}
            out.add(_message(row, line, pieces))

    def _read_reply(self, row: Row, line: int, out: Transcript) -> None:
        said = row["message"]
        logged = content_pieces(said.get("content"))
        pieces = [piece for piece in logged if not self._is_repeat(piece)]
        for piece in pieces:
            if piece.call_id:
                remember(self.calls, piece.call_id, digest(piece.text))
        reply = _message(row, line, pieces)
        reply.model = as_text(said.get("model"))
        reply.ends_turn = is_final_answer("assistant", logged) and not row.get("isSidechain")
        if pieces:
            out.add(reply)
        if len(pieces) == len(logged):  # else the request was counted with the row that this one repeats
            out.spend(_COUNTERS.usage(said.get("usage"), as_text(said.get("id")) or reply.key, reply.time, reply.model))

    def _is_repeat(self, piece: Piece) -> bool:
        return piece.part is Part.TOOL_CALL and self.calls.get(piece.call_id) == digest(piece.text)


def _message(row: Row, line: int, pieces: list[Piece]) -> Message:
    return Message(as_text(row.get("uuid")) or str(line), row["type"], moment(row.get("timestamp")), pieces, line)


def _user_pieces(row: Row) -> list[Piece]:
    content = row["message"].get("content")
    if row.get("isCompactSummary"):
        return content_pieces(content, Part.SUMMARY)
    results = []
    others = []
    for block in as_blocks(content):
        if isinstance(block, dict) and block.get("type") == "tool_result":
            results.append(_result(block))
        else:
            others.append(block)
    is_typed = not row.get("isMeta") and not row.get("isSidechain")
    return join_text([*results, *prompt_pieces(others, is_typed)])


def _result(block: Row) -> Piece:
    """Return a result. Beside what the model was sent, its content has the same again for the screen."""
    content = block.get("content")
    sent = part_pieces(dig(content, "responseParts"), Part.TOOL_RESULT)
    result = sent[0] if sent else tool_result(dig(content, "resultDisplay") or content)
    result.text = "\n".join([result.text, *(piece.text for piece in sent[1:])])
    result.call_id = as_name(block.get("tool_use_id")) or result.call_id
    if result.outcome is None and block.get("is_error"):
        result.outcome = FAILED
    return result


AGENT = Agent(
    roots=(Root("iflow-projects", ("~/.iflow/projects/*",), "jsonl", Layout(("session-*.jsonl",)), agent="iflow"),),
    readers=(IflowReader,),
)
