"""Cline: a document for each session of the CLI, and a folder for each task of the extension."""

import os
import re
from dataclasses import replace

from backtrail_service.facts import Outcome
from backtrail_service.readers.base import Agent, DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.actions import is_shell_tool
from backtrail_service.readers.shapes.blocks import Wrappers, content_pieces
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.editors import extension_places
from backtrail_service.readers.shapes.harness_text import HarnessText, as_injected
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.outcomes import EXIT_CODE, FAILED, SUCCEEDED
from backtrail_service.readers.shapes.tagged import OwnWords
from backtrail_service.readers.shapes.task_folders import EXTENSIONS, TASKS, TaskReader
from backtrail_service.readers.shapes.tools import flatten
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_amount, as_name, as_row, as_rows, as_text, dig, unwrap
from backtrail_service.records import Label, Message, Part, Piece, Time, Usage
from backtrail_service.sources.model import Layout, Root

_FORMAT_VERSION = 1
_OWN_WORDS = OwnWords("user_input", "user_command", otherwise=Wrappers("mode_notice", "system-reminder"))
_HARNESS = HarnessText(tags=("mode_notice",), notices=("[SYSTEM] ",))
_COUNTERS = Counters("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens", sent_includes_cache=True)
_EXIT_NOTE = re.compile(f"Command exited with code {EXIT_CODE}")
_TASK_LIST = ("..", "state", "taskHistory.json")


class SessionReader(DocumentReader):
    agent = "cline"
    version = 2
    files = ("*.messages.json",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        if not log.head(1):
            return True
        return isinstance(dig(log.json, "messages"), list) and "version" in log.json

    def read(self, log: Log) -> None:
        document = log.json
        out = log.transcript()
        if document["version"] != _FORMAT_VERSION:
            log.report("has a format version that is not known, so parts of it may be missing")
        _describe(document, log, out)
        time = out.session.started
        if prompt := as_text(document.get("system_prompt")):
            out.add(Message("system", "system", guessed(time), [Piece(Part.INJECTED, prompt)], counted=False))
        log.may_be_empty = document["messages"] == []
        for position, row in enumerate(document["messages"], 1):
            if not as_text(dig(row, "role")):
                out.invalid += 1
                continue
            with skip_if_odd(out):
                time = moment(row["ts"]) if row.get("ts") else guessed(time)
                _add_message(row, position, time, out)


def _add_message(row: Row, position: int, time: Time, out: Transcript) -> None:
    own_id = as_name(row.get("id"))
    key = own_id or str(position)
    model = as_text(dig(row, "modelInfo", "id"))
    message = Message(key, row["role"], time, _pieces(row), line=position, model=model, copyable=bool(own_id))
    message.ends_turn = is_final_answer(message.role, message.pieces)
    out.add(message)
    usage = _usage(message, model or out.session.model, as_row(row.get("metrics")))
    usage.provider = as_text(dig(row, "modelInfo", "provider"))
    out.spend(usage)


def _describe(document: Row, log: Log, out: Transcript) -> None:
    facts = out.session
    own_name = log.stem.removesuffix(".messages")
    is_subagent = document.get("agent", "lead") != "lead"
    lead = os.path.basename(log.folder) if is_subagent else own_name
    manifest = as_row(log.json_beside(f"{lead}.json"))
    facts.name = facts.native_id = as_text(document.get("sessionId")) or own_name
    facts.cwd = as_text(manifest.get("cwd"))
    facts.branch = as_text(dig(manifest, "metadata", "git", "branch"))
    facts.model = as_text(manifest.get("model"))
    times = [moment(row.get("ts")) for row in as_rows(document["messages"])]
    if is_subagent:
        facts.parent = as_text(dig(document, "origin", "parentThreadId")) or lead
        facts.relation = "subagent"
        if facts.native_id == facts.parent:
            facts.name = facts.native_id = f"{lead}__{own_name}"
    else:
        facts.title = as_text(dig(manifest, "metadata", "title"))
        facts.resume = ["cline", "--id", facts.native_id]
        times.insert(0, moment(manifest.get("started_at")))
        if origin := as_text(dig(manifest, "metadata", "fork", "forkedFromSessionId")):
            facts.parent = origin
            facts.relation = "fork"
    facts.started = next((time for time in times if time.instant), log.modified)


def _pieces(row: Row) -> list[Piece]:
    content = row.get("content")
    if dig(row, "metadata", "kind") == "compaction_summary":
        return content_pieces(content, Part.SUMMARY)
    if row["role"] == "user":
        if isinstance(content, list):
            content = [_without_echo(block) for block in content]
        said = _OWN_WORDS.pieces(content)
        _judge_results(row.get("content"), said)
        is_from_harness = dig(row, "metadata", "displayRole") == "system"
        return as_injected(said) if is_from_harness else _HARNESS.set_apart(said)
    pieces = content_pieces(content)
    inputs = {as_name(block.get("id")): block.get("input") for block in as_rows(content)}
    for piece in pieces:
        if piece.tool == "read_files" and not piece.files:
            piece.files = _paths(inputs.get(piece.call_id))
    return pieces


def _judge_results(content: object, pieces: list[Piece]) -> None:
    blocks = {as_name(block.get("tool_use_id")): block for block in as_rows(content)}
    for piece in pieces:
        if piece.part is Part.TOOL_RESULT:
            piece.outcome = _outcome(blocks.get(piece.call_id, {}))


def _outcome(block: Row) -> Outcome | None:
    """Return how a call ended. One call can run several commands, and has failed if any of them has."""
    output = unwrap(block.get("content"))
    reports = [each for each in as_rows(output) or as_rows([output]) if {"query", "success"} <= each.keys()]
    is_one_command = len(reports) == 1 and is_shell_tool(as_text(block.get("name")))
    if is_one_command and (exited := _EXIT_NOTE.search(as_text(reports[0].get("error")))):
        return Outcome.of_exit(int(exited["code"]))
    if block.get("is_error") or any(report["success"] is False for report in reports):
        return FAILED
    return SUCCEEDED if reports else None


def _paths(value: object) -> tuple[str, ...]:
    """Return the paths given to `read_files`, which takes a list of paths or of objects, under several names."""
    if isinstance(value, dict):
        return _paths(value.get("path") or value.get("files") or value.get("file_paths") or value.get("paths"))
    if isinstance(value, list):
        return tuple(path for item in value for path in _paths(item))
    return (value,) if isinstance(value, str) else ()


def _without_echo(block: object) -> object:
    """Return a block with only the answer of a tool's result.

    A built-in tool's result repeats what was asked of it, and a sub-agent's answer is JSON in a string.
    """
    if not isinstance(block, dict) or block.get("type") != "tool_result":
        return block
    output = unwrap(block.get("content"))
    if block.get("name") == "spawn_agent" and (answer := as_text(dig(output, "text"))):
        return block | {"content": answer}
    results = as_rows(output if isinstance(output, list) else [output])
    if results and all({"query", "success"} <= result.keys() for result in results):
        texts = (flatten(result.get(name)) for result in results for name in ("result", "error"))
        return block | {"content": "\n".join(filter(None, texts))}
    return block


def _usage(message: Message, model: str, metrics: Row) -> Usage:
    cost = as_amount(metrics.get("cost"))
    return _COUNTERS.usage(metrics, message.key, message.time, model, cost=cost, copyable=message.copyable)


class ClineTaskReader(TaskReader):
    agent = "cline"

    def history_item(self, log: Log, task: str) -> Row:
        items = as_rows(log.json_beside("..", *_TASK_LIST))
        return next((item for item in items if item.get("id") == task), {})


class TaskListReader(DocumentReader):
    agent = "cline"
    files = _TASK_LIST[-1:]
    is_index = True

    @classmethod
    def claims(cls, log: Log) -> bool:
        return True

    def read(self, log: Log) -> None:
        for item in as_rows(log.json):
            cwd = as_text(item.get("cwdOnTaskInitialization"))
            log.labels.append(Label(as_name(item.get("id")), as_text(item.get("task")), cwd=cwd))


_DATA_FOLDERS = ("$CLINE_DATA_DIR", "$CLINE_DIR/data", "~/.cline/data")

AGENT = Agent(
    roots=(
        Root(
            "cline-sessions",
            ("$CLINE_SESSION_DATA_DIR", *(f"{folder}/sessions" for folder in _DATA_FOLDERS)),
            "json",
            Layout(("*/*.messages.json",)),
            agent="cline",
        ),
        Root(
            "cline-tasks",
            tuple(f"{folder}/tasks" for folder in (*_DATA_FOLDERS, *extension_places(EXTENSIONS["cline"]))),
            "json",
            replace(TASKS, indexes=("/".join(_TASK_LIST),)),
            agent="cline",
        ),
    ),
    readers=(SessionReader, ClineTaskReader, TaskListReader),
)
