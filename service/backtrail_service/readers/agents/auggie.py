"""Augment's Auggie: a JSON document for each session, with an exchange for each request to the model."""

from collections.abc import Iterator

from backtrail_service.facts import Edit, EditKind
from backtrail_service.readers.base import Agent, DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import Wrappers, content_pieces, join_text
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.digests import Occurrences
from backtrail_service.readers.shapes.odd_rows import object_rows, skip_if_odd
from backtrail_service.readers.shapes.outcomes import (
    EXIT_CODE,
    FAILED,
    OUTPUT,
    SUCCEEDED,
    CommandTracker,
    judge,
    opening,
)
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.values import Row, as_amount, as_name, as_row, as_rows, as_text, dig, first, unwrap
from backtrail_service.records import Message, Part, Piece, SessionFacts
from backtrail_service.sources.model import Layout, Root

_TEXT_NODE = 0
_CALL_START_NODE = 7
"""Announces a call that a later node of the reply holds whole."""
_WRAPPERS = Wrappers("supervisor", "system-reminder")
_COUNTERS = Counters("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_COMMAND_RESULTS = (opening(rf"[^\n]*\n<return-code>\n{EXIT_CODE}\n</return-code>\n<output>\n{OUTPUT}"),)


class AuggieReader(DocumentReader):
    agent = "auggie"
    files = ("*.json",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        return isinstance(dig(log.json, "chatHistory"), list) and "sessionId" in log.json

    def read(self, log: Log) -> None:
        self._out = log.transcript()
        self._commands = CommandTracker()
        self._occurrences = Occurrences()
        session = self._out.session
        _describe(log.json, session)
        self._time = session.started if session.started.instant else log.modified
        log.may_be_empty = not log.json["chatHistory"]
        for position, entry in enumerate(object_rows(log.json["chatHistory"], self._out), 1):
            with skip_if_odd(self._out):
                self._read_exchange(entry, position)

    def _read_exchange(self, entry: Row, position: int) -> None:
        out = self._out
        exchange = entry["exchange"]
        key = self._occurrences.key(as_name(exchange.get("request_id")))
        self._time = moment(entry["finishedAt"]) if entry.get("finishedAt") else guessed(self._time)
        out.session.cwd = out.session.cwd or _workspace(exchange)
        is_summary = bool(entry.get("isHistorySummary"))
        if asked := self._request_pieces(exchange, Part.SUMMARY if is_summary else Part.MESSAGE):
            # Only the end of an exchange is dated.
            out.add(Message(f"{key} request", "user", guessed(self._time), asked, position))
        model = as_text(exchange.get("model_id")) or out.session.model
        if answered := _response_pieces(exchange, Part.SUMMARY if is_summary else Part.MESSAGE):
            self._commands.note_calls(answered)
            is_done = is_final_answer("assistant", answered) and entry.get("completed") is not False
            out.add(Message(f"{key} response", "assistant", self._time, answered, position, model, ends_turn=is_done))
        nodes = as_rows(exchange.get("response_nodes"))
        cost = sum(as_amount(dig(node, "billing_metadata", "cost_usd")) for node in nodes)
        for node in nodes:
            if counts := as_row(node.get("token_usage")):
                out.spend(_COUNTERS.usage(counts, key, self._time, model, cost))

    def _request_pieces(self, exchange: Row, text_part: Part) -> list[Piece]:
        nodes = as_rows(exchange.get("request_nodes"))
        results = [self._result(result) for node in nodes if (result := as_row(node.get("tool_result_node")))]
        text = exchange.get("request_message") or [dig(node, "text_node", "content") for node in nodes]
        summaries = [Piece(Part.SUMMARY, as_text(dig(node, "history_summary_node", "summary_text"))) for node in nodes]
        return join_text([*results, *summaries, *content_pieces(text, text_part, _WRAPPERS)])

    def _result(self, node: Row) -> Piece:
        result = tool_result(node.get("content"), node.get("tool_use_id"))
        failure = FAILED if node.get("is_error") else None
        if self._commands.answers_command(result):
            judge(result, _COMMAND_RESULTS, otherwise=failure)
        else:
            result.outcome = SUCCEEDED if node.get("is_error") is False else failure
        return result


def _describe(document: Row, session: SessionFacts) -> None:
    session.native_id = as_text(document["sessionId"]) or session.name
    session.title = as_text(first(document, "customTitle", "title"))
    session.cwd = as_text(document.get("workspaceRoot"))
    session.model = as_text(dig(document, "agentState", "modelId"))
    session.started = moment(document.get("created"))
    session.parent = as_text(document.get("parentConversationId"))
    if session.parent:
        session.relation = "subagent"
    else:
        session.resume = ["auggie", "--resume", session.native_id]


def _workspace(exchange: Row) -> str:
    for node in as_rows(exchange.get("request_nodes")):
        for folder in as_rows(dig(node, "ide_state_node", "workspace_folders")):
            return as_text(first(folder, "folder_root", "repository_root"))
    return ""


def _response_pieces(exchange: Row, text_part: Part) -> list[Piece]:
    nodes = as_rows(exchange.get("response_nodes"))
    thoughts = [as_text(first(as_row(node.get("thinking")), "content", "summary")) for node in nodes]
    texts = [
        node.get("content") or dig(node, "text_node", "content") for node in nodes if node.get("type") == _TEXT_NODE
    ]
    text = exchange.get("response_text") or texts
    calls = [as_row(node.get("tool_use")) for node in nodes if node.get("type") != _CALL_START_NODE]
    reasoning = content_pieces(thoughts, Part.REASONING)
    return [*reasoning, *content_pieces(text, text_part), *(_call(call) for call in calls if call)]


def _call(logged: Row) -> Piece:
    """Return a call. Auggie's names for its tools and their arguments are not the usual ones."""
    name = as_text(logged.get("tool_name"))
    arguments = unwrap(logged.get("input_json"))
    call = tool_call("shell" if name == "launch-process" else name, arguments, logged.get("tool_use_id"))
    call.tool = name
    path = as_text(dig(arguments, "path"))
    if path and name == "save-file":
        call.edits = True
        call.changes = (Edit(path, EditKind.WRITE, new=as_text(arguments.get("file_content"))),)
    elif path and name == "str-replace-editor":
        call.changes = call.changes or tuple(_numbered_replacements(path, arguments))
    return call


def _numbered_replacements(path: str, arguments: Row) -> Iterator[Edit]:
    number = 1
    while old := as_text(arguments.get(f"old_str_{number}")):
        yield Edit(path, EditKind.REPLACE, old, as_text(arguments.get(f"new_str_{number}")))
        number += 1


AGENT = Agent(
    # The sign-in is `session.json`, beside this folder.
    roots=(Root("auggie-sessions", ("~/.augment/sessions",), "json", Layout(("*.json",)), agent="auggie"),),
    readers=(AuggieReader,),
)
