"""QwenPaw, once CoPaw: a JSON document for each chat, which is the saved state of an AgentScope agent."""

import os
import re

from backtrail_service.facts import State
from backtrail_service.readers.base import Agent, DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.actions import is_shell_tool
from backtrail_service.readers.shapes.blocks import Wrappers, as_blocks, content_pieces
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.digests import Occurrences, content_digest
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.outcomes import (
    DECLINED,
    EXIT_CODE,
    FAILED,
    INTERRUPTED,
    SUCCEEDED,
    judge,
    opening,
)
from backtrail_service.readers.shapes.steps import split_steps
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_name, as_row, as_rows, as_text, dig, first
from backtrail_service.records import NO_TIME, Label, Message, Part, Piece, Time
from backtrail_service.sources.model import Layout, Root

_WRAPPERS = Wrappers("system-hint", "system-info", "system-reminder")
_COUNTERS = Counters(
    "input_tokens", "output_tokens", "cache_input_tokens", "cache_creation_input_tokens", sent_includes_cache=True
)
_RESULT_STATES = {"success": SUCCEEDED, "error": FAILED, "interrupted": INTERRUPTED, "denied": DECLINED}
_COMMAND_RESULTS = (opening(f"Command failed with exit code {EXIT_CODE}"),)
_OTHER_RESULTS = (opening("Error: ", FAILED),)
_ENDINGS = {"error": State.ERROR, "interrupted": State.INTERRUPTED}
_UNSAFE_IN_NAMES = re.compile(r'[\\/:*?"<>|]')


class QwenPawReader(DocumentReader):
    agent = "qwenpaw"
    version = 2
    files = ("*.json",)
    global_ids = False  # a chat is named by its channel and its user

    @classmethod
    def claims(cls, log: Log) -> bool:
        return isinstance(_entries(log), list)

    def read(self, log: Log) -> None:
        out = log.transcript()
        out.session.name = _name_of_file(log)
        out.session.native_id = out.session.name
        entries = as_blocks(_entries(log))
        log.may_be_empty = not entries
        _read_summary(log, entries, out)
        occurrences = Occurrences()
        for position, entry in enumerate(entries, 1):
            with skip_if_odd(out):
                row, marks = entry if isinstance(entry, list) else (entry, [])
                key = occurrences.key(as_name(row.get("id")))
                if position == 1 and row.get("id"):
                    out.link(key)  # a chat that was moved into its channel's folder leaves a copy behind
                _read_message(row, key, "hint" in marks, out)


def _entries(log: Log) -> object:
    """Return the messages of 2.x, or those of 1.x, each of which is paired with its marks."""
    context = dig(log.json, "agent", "state", "context")
    return dig(log.json, "agent", "memory", "content") if context is None else context


def _read_summary(log: Log, entries: list[object], out: Transcript) -> None:
    """Add what stands for the messages that a compaction dropped, dated as the first that it left."""
    agent = log.json["agent"]
    summary = dig(agent, "state", "summary") or dig(agent, "memory", "_compressed_summary")
    if pieces := content_pieces(summary, Part.SUMMARY):
        rows = (row for entry in entries for row in as_rows(as_blocks(entry)))
        time = next((guessed(_time(row)) for row in rows), log.modified)
        out.add(Message(content_digest("summary", pieces), "assistant", time, pieces, counted=False))


def _time(row: Row) -> Time:
    return moment(first(row, "timestamp", "created_at"))


def _read_message(row: Row, key: str, is_hint: bool, out: Transcript) -> None:
    role = row["role"]
    time = _time(row)
    text_part = Part.INJECTED if is_hint or role == "system" else Part.MESSAGE
    blocks = as_blocks(row.get("content"))
    steps = split_steps([piece for block in blocks for piece in _block_pieces(block, role, text_part)])
    ending = _ENDINGS.get(as_text(row.get("finished_reason")))
    call_times = {as_name(block.get("id")): _time(block) for block in reversed(as_rows(blocks))}
    for number, pieces in enumerate(steps, 1):
        began = _step_time(pieces, call_times, row)
        is_result = all(piece.part is Part.TOOL_RESULT for piece in pieces)
        message = Message(f"{key} {number}", "tool" if is_result else role, began, pieces, copyable=bool(row.get("id")))
        message.ends_turn = is_final_answer(role, pieces)
        if ending and number == len(steps):
            message.ends_turn = True
            message.state = ending
            message.state_detail = as_text(dig(row, "error", "message"))
        out.add(message)
    out.spend(_COUNTERS.usage(row.get("usage"), key, time, "", copyable=bool(row.get("id"))))


def _step_time(pieces: list[Piece], call_times: dict[str, Time], row: Row) -> Time:
    """Return when a step's first call was made, or when the answer ended. In 2.x one message holds a whole turn."""
    call_id = next((piece.call_id for piece in pieces if piece.call_id), "")
    own = call_times.get(call_id, NO_TIME) if call_id else moment(row.get("finished_at"))
    return own if own.instant else _time(row)


def _block_pieces(block: object, role: str, text_part: Part) -> list[Piece]:
    fields = as_row(block)
    if fields.get("type") == "hint":
        return content_pieces(fields.get("hint"), Part.INJECTED)
    if isinstance(fields.get("output"), list):  # without the bytes of files and pictures
        block = fields | {"output": [each for each in fields["output"] if "source" not in as_row(each)]}
    pieces = content_pieces(block, text_part, _WRAPPERS if role == "user" else None)
    for piece in pieces:
        if piece.part is Part.TOOL_RESULT:
            _judge_result(piece, as_text(fields.get("state")))
    return pieces


def _judge_result(result: Piece, state: str) -> None:
    """Set a result's outcome. Its state can be `success` though the tool's text tells of a failure."""
    stated = _RESULT_STATES.get(state)
    if is_shell_tool(result.tool):
        judge(result, _COMMAND_RESULTS, otherwise=None if stated == SUCCEEDED else stated)
    else:
        judge(result, _OTHER_RESULTS, otherwise=stated)


def _name_of_file(log: Log) -> str:
    """Return a session's name. File names repeat between workspaces and between channels."""
    *_, top, above, folder = ["", "", *log.folder.split(os.sep)]
    if folder == "sessions":
        return _name(above, log.stem)
    return _name(top, folder, log.stem) if above == "sessions" else log.stem


def _name(*segments: str) -> str:
    return "-".join(segments).lstrip(".")


class ChatListReader(DocumentReader):
    """Takes titles from a workspace's list of chats."""

    agent = "qwenpaw"
    is_index = True
    files = ("chats.json",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        return isinstance(dig(log.json, "chats"), list)

    def read(self, log: Log) -> None:
        workspace = os.path.basename(log.folder)
        for chat in as_rows(log.json["chats"]):
            ids = dict.fromkeys(as_text(chat.get(field)) for field in ("user_id", "session_id"))
            stem = _UNSAFE_IN_NAMES.sub("--", "_".join(filter(None, ids)))
            for name in (_name(workspace, stem), _name(workspace, as_text(chat.get("channel")), stem)):
                log.labels.append(Label(name, title=as_text(chat.get("name"))))


_HOMES = ("$QWENPAW_WORKING_DIR", "$COPAW_WORKING_DIR", "~/.qwenpaw", "~/.copaw")

AGENT = Agent(
    roots=(
        Root(
            "qwenpaw-sessions",
            # The first releases had one workspace, the home itself.
            tuple(f"{home}/{end}" for home in _HOMES for end in ("workspaces/*/sessions", "sessions")),
            "json",
            Layout(("*.json", "*/*.json"), indexes=("../chats.json",), skip=(".weixin-legacy",)),
            agent="qwenpaw",
        ),
    ),
    readers=(QwenPawReader, ChatListReader),
)
