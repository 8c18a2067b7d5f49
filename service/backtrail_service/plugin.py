"""What a package that adds an agent imports. See `references/plugins.md`."""

from backtrail_service.facts import Edit, EditKind, Outcome, State, Status
from backtrail_service.readers.base import Agent, DatabaseReader, DocumentReader, LineReader, Reader
from backtrail_service.readers.database import Database, quoted
from backtrail_service.readers.lines import UnreadableError
from backtrail_service.readers.log import Log, is_plain_name
from backtrail_service.readers.shapes.blocks import Wrappers, content_pieces, join_text
from backtrail_service.readers.shapes.completions import completion_pieces
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.digests import Occurrences, digest
from backtrail_service.readers.shapes.memory_pages import MemoryPageReader, memory_root
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.shapes.turn_ends import is_final_answer, turn_end
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import (
    Row,
    as_amount,
    as_count,
    as_name,
    as_row,
    as_rows,
    as_text,
    dig,
    first,
    unwrap,
)
from backtrail_service.records import NO_TIME, Label, Message, Part, Piece, SessionFacts, Time, Usage
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.model import Layout, Root

__all__ = [
    "NO_TIME",
    "Agent",
    "Caller",
    "Counters",
    "Database",
    "DatabaseReader",
    "DocumentReader",
    "Edit",
    "EditKind",
    "Label",
    "Layout",
    "LineReader",
    "Log",
    "MemoryPageReader",
    "Message",
    "Occurrences",
    "Outcome",
    "Part",
    "Piece",
    "Reader",
    "Root",
    "Row",
    "SessionFacts",
    "State",
    "Status",
    "Time",
    "Transcript",
    "UnreadableError",
    "Usage",
    "Wrappers",
    "as_amount",
    "as_count",
    "as_name",
    "as_row",
    "as_rows",
    "as_text",
    "completion_pieces",
    "content_pieces",
    "dig",
    "digest",
    "first",
    "guessed",
    "is_final_answer",
    "is_plain_name",
    "join_text",
    "memory_root",
    "moment",
    "quoted",
    "skip_if_odd",
    "tool_call",
    "tool_result",
    "turn_end",
    "unwrap",
]
