"""JetBrains Junie: a log of screen updates for each session, and one index of their folders and titles."""

import os
from dataclasses import dataclass
from itertools import islice

from backtrail_service.facts import Edit, EditKind, Outcome, State
from backtrail_service.readers.base import Agent, DocumentReader
from backtrail_service.readers.log import Log, is_plain_name
from backtrail_service.readers.shapes.blocks import join_text
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.outcomes import DECLINED, FAILED, INTERRUPTED, SUCCEEDED, exit_outcome
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_amount, as_name, as_row, as_rows, as_text, dig, first
from backtrail_service.records import Label, Message, Part, Piece, Time
from backtrail_service.sources.model import Layout, Root

_SNIFFED_ROWS = 32
_OWN_KINDS = ("UserPromptEvent", "SessionA2uxEvent", "TaskStartedEvent")
_PROMPTS = ("UserPromptEvent", "UserResponseEvent", "UserAsyncResponseEvent")
_FAILURES = ("AgentFailureEvent", "AgentTaskFailedEvent")
_ENDS = ("TaskState", "CancelAgentEvent", *_FAILURES)
_QUESTIONS = ("AskAsyncRequestUpdatedEvent", "AskRequestUpdatedEvent", "ChoiceRequestUpdatedEvent")
_TEXT_BLOCKS = {"MarkdownBlockUpdatedEvent": Part.MESSAGE, "AgentThoughtBlockUpdatedEvent": Part.REASONING}
_ANSWER = "ResultBlockUpdatedEvent"
_STATUSES = {"COMPLETED": SUCCEEDED, "FAILED": FAILED, "REJECTED": DECLINED, "CANCELED": INTERRUPTED}
_TASK_STATES = {"CANCELED": State.INTERRUPTED, "FAILED": State.ERROR}
_COUNTERS = Counters("inputTokens", "outputTokens", "cacheInputTokens", "cacheCreateTokens")


@dataclass
class _Step:
    """One thing on the screen, where it first appeared, with all of its updates applied."""

    line: int
    time: Time
    event: Row
    awaits_user: bool = False


class EventsReader(DocumentReader):
    """Reads the file whole, since Junie repeats a turn's steps after its end.

    One kind of event holds the environment's variables, so only named kinds and fields are taken.
    """

    agent = "junie"
    files = ("events.jsonl",)
    marks_turn_ends = True

    @classmethod
    def claims(cls, log: Log) -> bool:
        return any(row.get("kind") in _OWN_KINDS for _, row in islice(log.rows(), _SNIFFED_ROWS))

    def read(self, log: Log) -> None:
        out = log.transcript()
        _identify(log, out)
        steps: dict[str, _Step] = {}
        time = guessed(out.session.started) if out.session.started.instant else _first_time(log)
        for line, row in log.rows(out):
            with skip_if_odd(out):
                time = moment(row["timestampMs"]) if row.get("timestampMs") else guessed(time)
                event = as_row(dig(row, "event", "agentEvent")) or row
                if _is_step(event):
                    key = f"{event['kind']} {as_name(event.get('stepId')) or line}"
                    step = steps.setdefault(key, _Step(line, time, {}))
                    step.event.update(event)
                    step.awaits_user = dig(row, "event", "state") == "INPUT_REQUIRED"
                else:
                    _note(event, line, time, out)
        for key, step in steps.items():
            with skip_if_odd(out):
                message = _message(key, step)
                if message.pieces or message.ends_turn:
                    out.add(message)


class IndexReader(DocumentReader):
    agent = "junie"
    files = ("index.jsonl",)
    is_index = True

    @classmethod
    def claims(cls, log: Log) -> bool:
        return bool(log.source.root)

    def read(self, log: Log) -> None:
        latest = {as_name(row.get("sessionId")): row for _, row in log.rows()}
        for session, row in latest.items():
            if is_plain_name(session):
                log.labels.append(Label(session, as_text(row.get("taskName")), cwd=as_text(row.get("projectDir"))))


def _identify(log: Log, out: Transcript) -> None:
    summary = as_row(log.json_beside("summary.json"))
    session = out.session
    session.name = os.path.basename(log.folder)
    session.native_id = session.name
    session.title = as_text(summary.get("taskName"))
    session.cwd = as_text(summary.get("projectDir"))
    session.started = moment(summary.get("createdAt"))
    session.resume = ["junie", "--session-id", session.name]


def _first_time(log: Log) -> Time:
    """Return a guess at the time of the first prompt, which may have none."""
    dated = (row["timestampMs"] for _, row in islice(log.rows(), _SNIFFED_ROWS) if row.get("timestampMs"))
    return next((guessed(moment(time)) for time in dated), log.modified)


def _is_step(event: Row) -> bool:
    kind = as_text(event.get("kind"))
    return kind.endswith("BlockUpdatedEvent") or kind in (*_PROMPTS, *_QUESTIONS, *_ENDS)


def _note(event: Row, line: int, time: Time, out: Transcript) -> None:
    """Take what an event says of the session, or of its tokens."""
    kind = event.get("kind")
    session = out.session
    if kind in ("AgentTaskNameUpdatedEvent", "SessionTitleSetEvent"):
        session.title = as_text(first(event, "name", "title")) or session.title
    elif kind == "CurrentDirectoryUpdatedEvent":
        session.cwd = session.cwd or as_text(event.get("currentDirectory"))
    elif kind == "LlmResponseMetadataEvent":
        for position, counts in enumerate(as_rows(event.get("modelUsage"))):
            model = as_text(counts.get("model"))
            session.model = model or session.model
            out.spend(_COUNTERS.usage(counts, f"{line} {position}", time, model, as_amount(counts.get("cost"))))


def _message(key: str, step: _Step) -> Message:
    event = step.event
    kind = event["kind"]
    message = Message(key, "assistant", step.time, [], step.line)
    if kind in _PROMPTS:
        message.role = "user"
        answers = [as_text(entry.get("answer")) for entry in as_rows(event.get("entries"))]
        typed = as_text(first(event, "presentablePrompt", "prompt"))
        message.pieces = [Piece(Part.MESSAGE, text) for text in (typed, *answers)]
    elif kind in _ENDS:
        message.counted = False
        message.ends_turn = True
        message.state = _ending_state(event)
        message.state_detail = as_text(first(event, "message", "details"))
    elif kind == _ANSWER:
        message.pieces = [Piece(Part.MESSAGE, as_text(event.get("result")))]
        message.ends_turn = True
        message.state = State.INTERRUPTED if event.get("cancelled") else None
    elif kind in _TEXT_BLOCKS:
        message.pieces = [Piece(_TEXT_BLOCKS[kind], as_text(event.get("text")))]
    else:
        message.pieces = _tool_pieces(key, event)
        if step.awaits_user and event.get("approvalRequest") and event.get("status") not in _STATUSES:
            message.state = State.ASKING
            message.state_detail = as_text(first(event, "command", "text", "toolName"))
    message.pieces = join_text(message.pieces)
    return message


def _ending_state(event: Row) -> State | None:
    if event["kind"] in _FAILURES:
        return State.ERROR
    return State.INTERRUPTED if event["kind"] == "CancelAgentEvent" else _TASK_STATES.get(as_text(event.get("state")))


def _tool_pieces(key: str, event: Row) -> list[Piece]:
    """Return a step's calls, and once it has ended, its result."""
    calls = _calls(key, event)
    if not calls or event.get("status") not in _STATUSES:
        return calls
    outcome = _outcome(event, is_command=bool(calls[0].command))
    for call in calls:
        call.outcome = outcome
    output = first(event, "output", "presentableOutput", "details")
    return [*calls, tool_result(output, key, outcome=outcome)] if output or calls[0].question else calls


def _outcome(event: Row, *, is_command: bool) -> Outcome | None:
    reported = _STATUSES[event["status"]]
    if is_command and reported in (SUCCEEDED, FAILED):
        return exit_outcome(event.get("exitCode")) or (FAILED if reported is FAILED else None)
    return reported


def _calls(key: str, event: Row) -> list[Piece]:
    """Return a step as calls. The log names only the kind of step, so most tools' names are ours."""
    kind = event["kind"]
    if kind == "TerminalBlockUpdatedEvent":
        return [tool_call("terminal", {"command": event.get("command")}, key)]
    if kind == "ToolBlockUpdatedEvent":
        return [tool_call("tool", as_text(event.get("text")), key)]
    if kind == "McpBlockUpdatedEvent":
        return [tool_call(event.get("toolName"), event.get("input"), key)]
    if kind == "ViewFilesBlockUpdatedEvent":
        paths = (first(file, "relativePath", "path") for file in as_rows(event.get("files")))
        return [tool_call("view", {"path": path}, f"{key} {position}") for position, path in enumerate(paths)]
    if kind == "FileChangesBlockUpdatedEvent":
        changes = as_rows(event.get("changes"))
        return [_change_call(change, f"{key} {position}") for position, change in enumerate(changes)]
    if kind in _QUESTIONS:
        request = as_row(first(event, "request", "askRequest", "choiceRequest"))
        return [tool_call("ask_user", {"question": request.get("question") or first(event, "title", "question")}, key)]
    return []


def _change_call(change: Row, call_id: str) -> Piece:
    old_path = as_text(change.get("beforeRelativePath"))
    new_path = as_text(change.get("afterRelativePath"))
    before = as_text(dig(change, "beforeContent", "text"))
    after = dig(change, "afterContent", "text")
    call = tool_call("edit", {"path": new_path or old_path, "content": after}, call_id)
    edits = []
    if old_path and new_path and old_path != new_path:
        edits.append(Edit(old_path, EditKind.MOVE, new=new_path))
    if not new_path:
        edits.append(Edit(old_path, EditKind.DELETE))
    elif isinstance(after, str):
        edits.append(Edit(new_path, EditKind.REPLACE if before else EditKind.WRITE, before, after))
    call.changes = tuple(edits)
    return call


_LAYOUT = Layout(("*/events.jsonl",), indexes=("index.jsonl",))

AGENT = Agent(
    roots=(Root("junie-sessions", ("$JUNIE_HOME/sessions", "~/.junie/sessions"), "jsonl", _LAYOUT, agent="junie"),),
    readers=(EventsReader, IndexReader),
)
