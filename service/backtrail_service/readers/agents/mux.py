"""Coder's Mux: a chat for each workspace, in which one row holds a whole turn of the model."""

import os
from itertools import groupby, islice

from backtrail_service.facts import Outcome, State
from backtrail_service.readers.base import Agent, DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.forks import belongs_to
from backtrail_service.readers.shapes.harness_text import with_command
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.outcomes import FAILED, SUCCEEDED, exit_outcome
from backtrail_service.readers.shapes.steps import split_steps
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.times import moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_count, as_name, as_row, as_rows, as_text, dig, first, unwrap
from backtrail_service.records import Label, Message, Part, Piece, Time, Usage
from backtrail_service.sources.model import Layout, Root

_SNIFFED_ROWS = 4
_NO_EXIT = -1


class MuxReader(DocumentReader):
    """Reads a chat whole, since a reply's row is written empty and filled in later."""

    agent = "mux"
    marks_turn_ends = True
    files = ("chat.jsonl",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        rows = (row for _, row in islice(log.rows(), _SNIFFED_ROWS))
        is_numbered = any("historySequence" in as_row(row.get("metadata")) for row in rows)
        return is_numbered or belongs_to(cls.agent, log, ".mux")

    def read(self, log: Log) -> None:
        out = log.transcript()
        session = out.session
        above, session.name = os.path.split(log.folder)
        session.native_id = session.name
        if os.path.basename(above) == "subagent-transcripts":
            session.parent = os.path.basename(os.path.dirname(above))
            session.relation = "subagent"
        log.may_be_empty = not log.head(1)  # the chat was cleared
        # A compaction moves the rows before it to the archive.
        archived = [(0, unwrap(text)) for text in log.beside("chat-archive.jsonl").splitlines() if text.strip()]
        for number, (line, row) in enumerate([*archived, *log.rows(out)]):
            with skip_if_odd(out):
                if number == 0:
                    out.link(as_name(row["id"]))  # a fork copies the chat, and does not say so
                _read_row(row, line, out, is_streaming=False)
        if streaming := log.json_beside("partial.json"):
            with skip_if_odd(out):
                _read_row(streaming, 0, out, is_streaming=True)


def _read_row(row: Row, line: int, out: Transcript, *, is_streaming: bool) -> None:
    role = row["role"]
    key = as_name(row["id"])
    metadata = as_row(row.get("metadata"))
    time = moment(metadata.get("timestamp") or row.get("createdAt"))
    steps = split_steps(_pieces(row, metadata))
    if role != "assistant":
        for pieces in steps:
            out.add(Message(key, role, time, pieces, line, copyable=True))
        return
    provider, colon, name = as_text(metadata.get("model")).partition(":")
    model = name if colon else provider
    if not steps and metadata.get("error"):
        steps = [[]]
    for number, pieces in enumerate(steps, 1):
        reply = Message(f"{key} {number}", role, time, pieces, line, model, copyable=True)
        if number == len(steps):
            _note_ending(reply, metadata, is_streaming)
        out.add(reply)
    usage = _usage(metadata, key, time, model)
    usage.provider = provider if colon else ""
    out.spend(usage)


def _note_ending(reply: Message, metadata: Row, is_streaming: bool) -> None:
    reply.ends_turn = not is_streaming
    if error := as_text(metadata.get("error")):
        reply.ends_turn = True
        reply.state = State.ERROR
        reply.state_detail = error
    elif metadata.get("partial") and not is_streaming:
        reply.state = State.INTERRUPTED


def _pieces(row: Row, metadata: Row) -> list[Piece]:
    text_part = Part.MESSAGE
    if metadata.get("compacted"):
        text_part = Part.SUMMARY
    elif metadata.get("synthetic") or row["role"] == "system":
        text_part = Part.INJECTED
    pieces: list[Piece] = []
    for part in _whole_parts(as_rows(row.get("parts"))):
        pieces += _tool_pieces(part) if part.get("type") == "dynamic-tool" else content_pieces(part, text_part)
    typed = as_text(dig(first(metadata, "muxMetadata", "cmuxMetadata"), "rawCommand"))
    return with_command(typed, pieces) if typed and text_part is Part.MESSAGE else pieces


def _whole_parts(parts: list[Row]) -> list[Row]:
    """Join the fragments in which text and reasoning were streamed."""
    whole: list[Row] = []
    for kind, run in groupby(parts, key=lambda part: part.get("type")):
        if kind in ("text", "reasoning"):
            whole.append({"type": kind, "text": "".join(as_text(part.get("text")) for part in run)})
        else:
            whole += run
    return whole


def _tool_pieces(part: Row) -> list[Piece]:
    name = part.get("toolName")
    arguments = part.get("input")
    if name == "bash" and isinstance(arguments, dict):
        arguments = {"command" if key == "script" else key: value for key, value in arguments.items()}
    call = tool_call(name, arguments, part.get("toolCallId"))
    if "output" not in part:
        return [call]
    output = part["output"]
    fields = as_row(output)
    if call.command and fields:
        output = [fields.get("output"), fields.get("error")]
    elif fields:
        output = {key: value for key, value in fields.items() if key != "ui_only"}
    return [call, tool_result(output, call.call_id, name, _outcome(fields))]


def _outcome(output: Row) -> Outcome | None:
    if "backgroundProcessId" in output:  # its exit code is that of starting it
        return None
    if output.get("exitCode") != _NO_EXIT and (exited := exit_outcome(output.get("exitCode"))):
        return exited
    if output.get("success") is False:
        return FAILED
    return SUCCEEDED if output.get("success") is True else None


def _usage(metadata: Row, key: str, time: Time, model: str) -> Usage:
    counts = as_row(metadata.get("usage"))
    read = as_count(counts.get("cachedInputTokens"))
    written = as_count(dig(metadata, "providerMetadata", "anthropic", "cacheCreationInputTokens"))
    return Usage(
        key,
        time,
        model,
        tokens_in=max(as_count(counts.get("inputTokens")) - read - written, 0),
        tokens_out=as_count(counts.get("outputTokens")),
        cache_read=read,
        cache_write=written,
        copyable=True,
    )


class WorkspaceListReader(DocumentReader):
    """Takes each workspace's title and folder from the settings, and nothing else."""

    agent = "mux"
    is_index = True
    files = ("config.json",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        return isinstance(dig(log.json, "projects"), list)

    def read(self, log: Log) -> None:
        for pair in log.json["projects"]:
            with skip_if_odd(log):
                project, settings = pair
                for workspace in as_rows(settings.get("workspaces")):
                    title = as_text(first(workspace, "title", "name"))
                    cwd = as_text(workspace.get("path") or project)
                    log.labels.append(Label(as_name(workspace.get("id")), title=title, cwd=cwd))


# It was first called cmux, and is now Xum.
_HOMES = ("$XUM_ROOT", "$MUX_ROOT", "~/.xum", "~/.mux", "~/.cmux")

AGENT = Agent(
    roots=(
        Root(
            "mux-sessions",
            tuple(f"{home}/sessions" for home in _HOMES),
            "jsonl",
            Layout(("*/chat.jsonl", "*/subagent-transcripts/*/chat.jsonl"), indexes=("../config.json",)),
            agent="mux",
        ),
    ),
    readers=(MuxReader, WorkspaceListReader),
)
