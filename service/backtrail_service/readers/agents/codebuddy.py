"""CodeBuddy and WorkBuddy: a JSONL file for each session of the CLI, a file for each message of the editor."""

import os
import re
from dataclasses import dataclass, field

from backtrail_service.readers.base import Agent, DocumentReader, LineReader
from backtrail_service.readers.log import Log, is_plain_name
from backtrail_service.readers.shapes.actions import is_shell_tool
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.harness_text import HarnessText, as_injected, with_command
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.outcomes import (
    EXIT_CODE,
    FAILED,
    SUCCEEDED,
    closing,
    judge,
    mark_failures,
    opening,
)
from backtrail_service.readers.shapes.tagged import ADDED_CONTEXT, USER_QUERY
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_count, as_name, as_row, as_rows, as_text, dig, first, unwrap
from backtrail_service.records import INJECTING_ROLES, Label, Message, Part, Piece, Time, Usage
from backtrail_service.sources.model import Layout, Root

_TURN_ROWS = ("message", "reasoning", "function_call", "function_call_result")
_CACHE_WRITES = (
    "prompt_cache_write_tokens",
    "cachedWriteTokens",
    "cache_creation_input_tokens",
    "cacheCreationInputTokens",
)
_HARNESS = HarnessText(
    tags=(*ADDED_CONTEXT, "command-args", "bash-std(?:out|err)"),
    summaries=("<conversation_history_summary>", "<cb_summary>"),
)
_COMMAND_ENDS = (closing(rf"\nExit Code: {EXIT_CODE}(?:\nSignal: [^\n]*)?"),)
_OUTPUT_LABEL = "\nStdout: "
_EDITING_TOOLS = ("Write", "Edit", "MultiEdit")
_EDIT_ENDS = (opening("Successfully ", SUCCEEDED), opening(r"Error\b", FAILED))
_COMMAND_NAME = re.compile(r"<command-name>/?([^<\s]+)</command-name>")
_TITLE_FIELDS = {"summary": "summary", "topic": "topic", "ai-title": "aiTitle", "custom-title": "customTitle"}


@dataclass
class CliReader(LineReader):
    agent = "codebuddy"
    version = 2

    has_custom_title: bool = False
    reply: Row = field(default_factory=dict)
    """The row that ended the turn, unless a call comes next."""
    reply_line: int = 0
    reply_key: str = ""
    """Its key. The line cannot give it back, since JSON turns a shared line's 7.2 into 7."""

    @classmethod
    def claims(cls, row: Row) -> bool:
        is_placed = "providerData" in row or {"sessionId", "cwd"} <= row.keys()
        has_speaker = "role" in row or "callId" in row
        return is_placed and has_speaker and row.get("type") in _TURN_ROWS

    def begin(self, log: Log, out: Transcript) -> None:
        above, folder = os.path.split(log.folder)
        out.session.native_id = log.stem
        if folder == "subagents":
            out.session.parent = os.path.basename(above)
            out.session.relation = "subagent"
        elif log.source.root != "workbuddy-projects":
            out.session.resume = ["codebuddy", "--resume", log.stem]

    def read(self, row: Row, line: int, out: Transcript) -> None:
        kind = as_text(row.get("type"))
        facts = out.session
        if kind in _TITLE_FIELDS and (kind == "custom-title" or not self.has_custom_title):
            facts.title = as_text(row.get(_TITLE_FIELDS[kind])) or facts.title
            self.has_custom_title = kind == "custom-title"
        if kind not in _TURN_ROWS:
            return
        facts.cwd = facts.cwd or as_text(row.get("cwd"))
        if self.reply and kind == "function_call":
            reply = _cli_message(self.reply, self.reply_line)
            reply.key = self.reply_key or reply.key  # an older checkpoint has no key
            out.add(reply)
        message = _cli_message(row, line)
        provider = as_row(row.get("providerData"))
        message.ends_turn = kind == "message" and message.role == "assistant"
        if kind != "reasoning":
            self.reply = row if message.ends_turn else {}
            self.reply_line = line
            self.reply_key = message.key
        out.add(message)
        if counts := as_row(provider.get("usage") or provider.get("rawUsage")):
            key = as_name(provider.get("messageId")) or message.key
            out.spend(_usage(key, message.time, message.model or facts.model, counts))


def _cli_message(row: Row, line: int) -> Message:
    kind = row["type"]
    role = as_text(row.get("role")) if kind == "message" else "assistant"
    model = as_text(dig(row, "providerData", "model")) if role == "assistant" else ""
    # The rows of one reply may share its id.
    key = f"{row['id']} {kind} {as_name(row.get('callId'))}" if row.get("id") else str(line)
    time = moment(row.get("timestamp"))
    pieces = _cli_pieces(kind, role, row)
    return Message(key, role, time, pieces, line=line, model=model, counted=kind != "reasoning")


def _cli_pieces(kind: str, role: str, row: Row) -> list[Piece]:
    if kind == "function_call":
        return [tool_call(row.get("name"), row.get("arguments"), row.get("callId"))]
    if kind == "function_call_result":
        result = tool_result(row.get("output"), row.get("callId"), row.get("name"))
        _judge_result(row, result)
        return [result]
    if kind == "reasoning":
        return content_pieces(row.get("rawContent") or row.get("content"), Part.REASONING)
    pieces = _message_pieces(role, row.get("content"))
    flags = as_row(row.get("providerData"))
    if role == "user" and flags.get("isSummary"):
        return content_pieces(row.get("content"), Part.SUMMARY)
    if role == "user" and _is_written_by_harness(flags):
        return as_injected(pieces)
    if role == "user" and (command := _typed_command(row.get("content"))):
        return with_command(command, pieces)
    if flags.get("skipRun"):
        for piece in pieces:
            if piece.text.lstrip().startswith("<"):
                piece.part = Part.INJECTED
    return pieces


def _judge_result(row: Row, result: Piece) -> None:
    """Set a result's outcome and header. The status `completed` says only that the tool returned."""
    otherwise = FAILED if row.get("status") == "failed" else None
    if not is_shell_tool(result.tool):
        judge(result, _EDIT_ENDS if result.tool in _EDITING_TOOLS else (), otherwise)
        return
    judge(result, _COMMAND_ENDS, otherwise)
    repeated_command, label, _ = result.text.partition(_OUTPUT_LABEL)
    if label and repeated_command.startswith("Command: "):
        result.header = len(repeated_command) + len(label)


def _is_written_by_harness(flags: Row) -> bool:
    is_flagged = any(flags.get(name) for name in ("isMeta", "isCompactInternal", "teammateMessage"))
    return is_flagged or flags.get("agent") == "compact"


def _typed_command(content: object) -> str:
    """Return the slash command that a prompt was expanded from, if it was."""
    for block in as_rows(content):
        typed = as_text(dig(block, "providerData", "content"))
        if typed.startswith("/"):
            return typed
    text = "".join(piece.text for piece in content_pieces(content))
    name = _COMMAND_NAME.search(text) if text.lstrip().startswith("<command-") else None
    if name is None:
        return ""
    _, _, after_tag = text.partition("<command-args>")
    arguments, _, _ = after_tag.partition("</command-args>")
    return f"/{name[1]} {arguments}"


def _message_pieces(role: str, content: object) -> list[Piece]:
    if role == "user":
        return _HARNESS.set_apart(USER_QUERY.pieces(content))
    return content_pieces(content, Part.INJECTED if role in INJECTING_ROLES else Part.MESSAGE)


def _usage(key: str, time: Time, model: str, counts: Row) -> Usage:
    """Return a request's usage. The counts have the names that the provider or the SDK gave them."""
    details = first(counts, "inputTokensDetails", "input_tokens_details", "prompt_tokens_details")
    cached = sum(as_count(each.get("cached_tokens")) for each in as_rows(details) or as_rows([details]))
    cached = max(cached, as_count(first(counts, "prompt_cache_hit_tokens", "cacheTokens")))
    read = max(cached, as_count(first(counts, "cache_read_input_tokens", "cacheReadInputTokens")))
    written = max(as_count(counts.get(name)) for name in _CACHE_WRITES)
    sent = as_count(first(counts, "prompt_tokens", "inputTokens", "input_tokens"))
    # Under Anthropic's names, the cache is no part of the input.
    if cached or "prompt_tokens" in counts or "cacheTokens" in counts:
        sent = max(sent - read - written, 0)
    received = as_count(first(counts, "completion_tokens", "outputTokens", "output_tokens"))
    return Usage(key, time, model, tokens_in=sent, tokens_out=received, cache_read=read, cache_write=written)


class ConversationReader(DocumentReader):
    agent = "codebuddy"
    version = 2
    files = ("index.json",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        listed = dig(log.json, "messages") if log.head(1) else None
        is_placed = bool(log.source.root) or os.path.isdir(os.path.join(log.folder, "messages"))
        return is_placed and isinstance(listed, list) and not any("content" in each for each in as_rows(listed))

    def read(self, log: Log) -> None:
        log.may_be_empty = not log.json["messages"]
        if log.may_be_empty:
            return
        out = log.transcript()
        out.session.name = out.session.native_id = os.path.basename(log.folder)
        requests = as_rows(log.json.get("requests"))
        starts = {name: moment(request.get("startedAt")) for request in requests for name in _message_ids(request)}
        time = log.modified
        models: dict[str, str] = {}
        for position, listed in enumerate(log.json["messages"], 1):
            name = as_name(dig(listed, "id"))
            stored = as_row(log.json_beside("messages", f"{name}.json")) if is_plain_name(name) else {}
            if stored:
                with skip_if_odd(out):
                    message = _stored_message(name, listed | stored, starts.get(name, time), position)
                    time = message.time
                    models[name] = message.model
                    out.add(message)
            else:
                out.invalid += 1
        for number, request in enumerate(requests):
            named = [models[name] for name in _message_ids(request) if models.get(name)]
            model = named[0] if named else out.session.model
            started = moment(request["startedAt"]) if request.get("startedAt") else time
            out.spend(_usage(str(number), started, model, as_row(request.get("usage"))))


def _message_ids(request: Row) -> list[str]:
    listed = request.get("messages")
    return list(map(as_name, listed)) if isinstance(listed, list) else []


def _stored_message(name: str, stored: Row, near: Time, position: int) -> Message:
    """Return the message of one file. Its `message` and `extra` are JSON in strings, unless the former is plain."""
    body = as_row(unwrap(stored.get("message")))
    role = as_text(stored.get("role"))
    fields = as_row(unwrap(stored.get("extra"))) | stored | body
    written = first(fields, "createdAt", "timestamp")
    time = moment(written) if written else guessed(near)
    pieces = _message_pieces(role, body.get("content", stored.get("message")))
    mark_failures(body.get("content"), pieces)
    model = as_text(first(fields, "model", "modelId")) if role == "assistant" else ""
    return Message(name, role, time, pieces, line=position, model=model, ends_turn=is_final_answer(role, pieces))


class ConversationListReader(DocumentReader):
    agent = "codebuddy"
    files = ("index.json",)
    is_index = True

    @classmethod
    def claims(cls, log: Log) -> bool:
        return True

    def read(self, log: Log) -> None:
        listed = as_rows(dig(log.json, "conversations"))
        log.labels += (Label(as_name(each.get("id")), as_text(each.get("name"))) for each in listed)


_PROJECTS = Layout(("*/*.jsonl", "*/*/subagents/*.jsonl"))
_DATA_FOLDERS = (
    "~/.local/share",
    "~/AppData/Local",
    "~/Library/Application Support",
    "$XDG_DATA_HOME",
    "$LOCALAPPDATA",
)
# Sign-in files lie in the same tree, and the depth of `history` varies.
_HISTORIES = tuple(
    f"{folder}/CodeBuddyExtension/Data/{'*/' * depth}history" for folder in _DATA_FOLDERS for depth in range(5)
)

AGENT = Agent(
    roots=(
        Root(
            "codebuddy-projects",
            ("$CODEBUDDY_CONFIG_DIR/projects", "~/.codebuddy/projects"),
            "jsonl",
            _PROJECTS,
            agent="codebuddy",
        ),
        Root("workbuddy-projects", ("~/.workbuddy/projects",), "jsonl", _PROJECTS, agent="codebuddy"),
        Root(
            "codebuddy-history",
            _HISTORIES,
            "json",
            Layout(("*/*/index.json",), indexes=("*/index.json",)),
            agent="codebuddy",
        ),
    ),
    readers=(CliReader, ConversationReader, ConversationListReader),
)
