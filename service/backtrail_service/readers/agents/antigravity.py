"""Google Antigravity, the editor and `agy`: a transcript of steps beside each conversation that cannot be read."""

import os
import re
from dataclasses import dataclass, field
from pathlib import PurePath

from backtrail_service.facts import Outcome
from backtrail_service.readers.base import Agent, DocumentReader, LineReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import Wrappers, join_text
from backtrail_service.readers.shapes.closed_databases import ClosedDatabaseReader
from backtrail_service.readers.shapes.harness_text import HarnessText
from backtrail_service.readers.shapes.opaque import OpaqueReader
from backtrail_service.readers.shapes.outcomes import EXIT_CODE, FAILED, INTERRUPTED, OUTPUT, SUCCEEDED, judge, opening
from backtrail_service.readers.shapes.renamed_arguments import renamed_call
from backtrail_service.readers.shapes.tagged import OwnWords
from backtrail_service.readers.shapes.tools import tool_result
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_name, as_row, as_rows, as_text, first, parse
from backtrail_service.records import Label, Message, Part, Piece
from backtrail_service.sources.model import Layout, Root

_ADDED_TAGS = ("ADDITIONAL_METADATA", "USER_SETTINGS_CHANGE", "SYSTEM_MESSAGE", "EPHEMERAL_MESSAGE")
_REQUEST = OwnWords("USER_REQUEST", otherwise=Wrappers(*_ADDED_TAGS))
_HARNESS = HarnessText(tags=_ADDED_TAGS)
_MODEL_CHANGE = re.compile(r"setting `Model Selection` from .{1,80}? to (.{1,80}?)\.(?:\s|$)")
_INJECTED_STEPS = ("SYSTEM_MESSAGE", "CONVERSATION_HISTORY", "EPHEMERAL_MESSAGE", "KNOWLEDGE_ARTIFACTS")
_STEPS_OF_ANY_TOOL = ("GENERIC", "ERROR_MESSAGE")
_COMMAND_STEP = "RUN_COMMAND"
_EDIT_STEP = "CODE_ACTION"
_CUT_VALUE = re.compile(r"<truncated \d+ bytes>")
_USUAL_NAMES = {
    "CommandLine": "command",
    "Cwd": "cwd",
    "TargetFile": "file_path",
    "AbsolutePath": "file_path",
    "CodeContent": "content",
    "TargetContent": "old_string",
    "ReplacementContent": "new_string",
    "ReplacementChunks": "edits",
    "AllowMultiple": "replace_all",
}
_TIMES = r"(?:(?:Created|Completed) At: .*\n){0,2}\s*"
_BEFORE_OUTPUT = rf"\.?\s*(?:Output:\n\t*)?{OUTPUT}"
_COMMAND_ENDS = (
    opening(rf"{_TIMES}The command (?:failed with exit code:|exited with code) {EXIT_CODE}{_BEFORE_OUTPUT}"),
    opening(rf"{_TIMES}The command completed successfully{_BEFORE_OUTPUT}", Outcome.of_exit(0)),
)
_TOOL_ERRORS = (opening(f"{_TIMES}(?:Encountered error in|Error invalid tool call)", FAILED),)
_BAD_STATUSES = {"ERROR": FAILED, "CANCELED": INTERRUPTED}
_TRANSCRIPTS = ("transcript.jsonl", "transcript_full.jsonl")


@dataclass
class TranscriptReader(LineReader):
    agent = "antigravity"

    model: str = ""
    awaited_steps: dict[str, str] = field(default_factory=dict)
    """For each unanswered call of the last reply, the type of step that will answer it, if that is known."""

    @classmethod
    def claims(cls, row: Row) -> bool:
        return "step_index" in row and "source" in row and as_text(row.get("type")).isupper()

    def begin(self, log: Log, out: Transcript) -> None:
        if conversation := _conversation_of(log.path):
            out.session.name = conversation
            out.session.native_id = conversation
            out.session.resume = ["agy", "--conversation", conversation]

    def read(self, row: Row, line: int, out: Transcript) -> None:
        kind = as_text(row.get("type"))
        content = as_text(row.get("content"))
        # Not the line, so that the full transcript has the same keys as the cut one.
        key = f"{as_name(row.get('step_index'))} {kind} {as_name(row.get('created_at'))}"
        if kind == "USER_INPUT":
            role = "user"
            pieces = _HARNESS.set_apart(_REQUEST.split(content))
            if change := _MODEL_CHANGE.search(content):
                self.model = change[1]
        elif kind == "PLANNER_RESPONSE":
            role = "assistant"
            self.awaited_steps = {}
            thinking = Piece(Part.REASONING, as_text(row.get("thinking")))
            pieces = [thinking, Piece(Part.MESSAGE, content), *self._calls(row)]
        elif kind == "CHECKPOINT":
            role = "system"
            pieces = [Piece(Part.SUMMARY, content)]
        elif kind in _INJECTED_STEPS or (row.get("source") != "MODEL" and not self._has_call(row)):
            role = "system"
            pieces = [Piece(Part.INJECTED, content)]
        else:
            calls = self._calls(row)
            role = "assistant" if calls else "tool"
            pieces = [*calls, self._result(kind, row)]
        if pieces := join_text(pieces):
            message = Message(key, role, moment(row.get("created_at")), pieces, line, counted=role != "system")
            message.ends_turn = is_final_answer(role, pieces)
            message.model = self.model if role == "assistant" else ""
            out.add(message)

    def _has_call(self, step: Row) -> bool:
        """Whether a step that the model did not make can be a call's result."""
        return bool(self.awaited_steps or step.get("tool_calls"))

    def _calls(self, step: Row) -> list[Piece]:
        """Return a step's calls, with ids of our own, and await their results."""
        calls = []
        for position, logged in enumerate(as_rows(step.get("tool_calls"))):
            call_id = f"{as_name(step.get('step_index'))}.{position}"
            call = renamed_call(logged.get("name"), _decoded(as_row(logged.get("args"))), call_id, _USUAL_NAMES)
            if _CUT_VALUE.search(call.text):
                call.changes = ()
            self.awaited_steps[call_id] = _answering_step(call)
            calls.append(call)
        return calls

    def _result(self, kind: str, step: Row) -> Piece:
        """Return a step as the result of the first awaited call that it fits."""
        wanted = kind if kind in (_COMMAND_STEP, _EDIT_STEP) else ""
        fitting = (call for call, awaited in self.awaited_steps.items() if awaited == wanted)
        call_id = next(iter(self.awaited_steps) if kind in _STEPS_OF_ANY_TOOL else fitting, "")
        is_command = self.awaited_steps.pop(call_id, wanted) == _COMMAND_STEP
        result = tool_result(first(step, "content", "error"), call_id)
        status = "ERROR" if kind == "ERROR_MESSAGE" else as_text(step.get("status"))
        if is_command:
            judge(result, _COMMAND_ENDS + _TOOL_ERRORS, _BAD_STATUSES.get(status))
        else:
            judge(result, _TOOL_ERRORS, SUCCEEDED if status == "DONE" else _BAD_STATUSES.get(status))
        return result


class HistoryReader(DocumentReader):
    """Reads the CLI's list of prompts, the only record of a conversation's folder."""

    agent = "antigravity"
    files = ("history.jsonl",)
    is_index = True

    @classmethod
    def claims(cls, log: Log) -> bool:
        return bool(log.source.root)

    def read(self, log: Log) -> None:
        folders = {as_text(row.get("conversationId")): as_text(row.get("workspace")) for _, row in log.rows()}
        log.labels += (Label(session, cwd=folder) for session, folder in folders.items() if session)


class EncryptedReader(OpaqueReader):
    agent = "antigravity"
    files = ("*.pb",)
    reason = "Antigravity encrypts this conversation, and wrote no transcript of it"


class StepDatabaseReader(ClosedDatabaseReader):
    agent = "antigravity"
    is_opaque = True
    reason = "Antigravity keeps this conversation in an undocumented form, and wrote no transcript of it"


def _answering_step(call: Piece) -> str:
    if call.command:
        return _COMMAND_STEP
    return _EDIT_STEP if call.edits else ""


def _decoded(arguments: Row) -> Row:
    """Return arguments as they were given. The shorter transcript writes each value as JSON once more."""
    if not all(isinstance(value, str) for value in arguments.values()):
        return arguments
    try:
        return {name: value if _CUT_VALUE.search(value) else parse(value) for name, value in arguments.items()}
    except ValueError:
        return arguments


def _conversation_of(transcript: str) -> str:
    """Return the id in a transcript's path; empty if the file was taken out of its folder."""
    *_, conversation, generated, _, _ = ("", "", "", *PurePath(transcript).parts)
    return conversation if generated == ".system_generated" else ""


def _prefer_fullest(path: str) -> tuple[str, int]:
    """Rank a conversation's uncut transcript first, and its unreadable store last."""
    name = os.path.basename(path)
    if name in _TRANSCRIPTS:
        return _conversation_of(path), 1 + _TRANSCRIPTS.index(name)
    return os.path.splitext(name)[0], 0


_PLACES = ("~/.gemini/antigravity-cli", "~/.gemini/antigravity-ide", "~/.gemini/antigravity")
_LAYOUT = Layout(
    ("brain/*/.system_generated/logs/transcript{,_full}.jsonl", "conversations/????????-????-*.{pb,db}"),
    indexes=("history.jsonl",),
    rank=_prefer_fullest,
)

AGENT = Agent(
    roots=(Root("antigravity-conversations", _PLACES, "jsonl", _LAYOUT, agent="antigravity"),),
    readers=(TranscriptReader, HistoryReader, EncryptedReader, StepDatabaseReader),
)
