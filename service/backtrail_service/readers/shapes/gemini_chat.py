"""A Gemini chat: metadata and messages, written whole or as a journal that must be replayed."""

import hashlib
import os

from backtrail_service.readers.base import DocumentReader
from backtrail_service.readers.families.gemini_prompts import set_apart
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.gemini_parts import part_pieces, prompt_pieces
from backtrail_service.readers.shapes.harness_text import with_command
from backtrail_service.readers.shapes.odd_rows import object_rows, skip_if_odd
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.shapes.turn_ends import is_final_answer, turn_end
from backtrail_service.readers.times import moment
from backtrail_service.readers.values import Row, as_count, as_name, as_row, as_rows, as_text, decode, dig, unwrap
from backtrail_service.records import Message, Part, Piece, Usage

_REPLY_TYPES = ("gemini", "qwen")
_NOTICE_TYPES = ("info", "warning", "error")
_CANCELLATION = "Request cancelled."
_ANSWERING_TOOL = "complete_task"

_Entries = dict[str, tuple[int, Row]]
"""Each message and its first line, by id."""


class WholeChatReader(DocumentReader):
    """The document that the first releases of both Gemini CLI and Qwen Code wrote."""

    files = ("*.json",)
    version = 2

    @classmethod
    def claims(cls, log: Log) -> bool:
        chat = as_row(log.json)
        if not ({"sessionId", "projectHash"} <= chat.keys() and isinstance(chat.get("messages"), list)):
            return False
        has_qwen_reply = any(message.get("type") == "qwen" for message in as_rows(chat["messages"]))
        return cls.agent == ("qwen" if has_qwen_reply or ".qwen" in log.path.split(os.sep) else "gemini")

    def read(self, log: Log) -> None:
        chat = Chat(log)
        chat.read_whole(log.json)
        chat.finish(self.agent)


class Chat:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._out = log.transcript()
        self._metadata: Row = {}
        self._current: _Entries = {}
        self._compacted: _Entries = {}
        """What a summary replaced. The model no longer sees it, but it was said."""
        self._restated: set[str] = set()
        """The new ids under which a compaction wrote its last messages again."""
        self._since_summary: list[str] = []
        self._usages: dict[str, Usage] = {}

    def read_whole(self, document: Row) -> None:
        self._metadata = document
        for position, message in enumerate(object_rows(document.get("messages"), self._out), 1):
            with skip_if_odd(self._out):
                self._put(message, position)

    def replay(self) -> None:
        for line, row in self._log.rows(self._out):
            with skip_if_odd(self._out):
                if "$rewindTo" in row:
                    ids, target = list(self._current), as_name(row["$rewindTo"])
                    for message_id in ids[ids.index(target) if target in ids else 0 :]:
                        del self._current[message_id]
                elif "$patch" in row:
                    self._patch(as_row(row["$patch"]))
                elif "type" in row:
                    self._put(row, line)
                else:
                    self._set(as_row(row.get("$set", row)), line)

    def finish(self, program: str) -> None:
        """Hand over the session as it now stands."""
        self._describe(program)
        entries = self._compacted | self._current
        shown: set[str] = set()
        for key in sorted(entries, key=lambda key: entries[key][0]):
            if key not in self._restated:
                with skip_if_odd(self._out):
                    self._add(key, *entries[key], shown)
        for usage in self._usages.values():  # a reply that was taken back has still been paid for
            self._out.spend(usage)

    def _put(self, message: Row, line: int) -> None:
        key = as_name(message.get("id")) or f"{line} {len(self._current)}"
        if key not in self._current:
            if message.get("type") == "user" and any(piece.part is Part.SUMMARY for piece in _pieces(message)):
                self._since_summary = [key]
            elif message.get("tokens"):
                self._since_summary = []
            elif self._since_summary:
                self._since_summary.append(key)
        self._current[key] = self._current.get(key, (line,))[0], message
        if tokens := as_row(message.get("tokens")):
            self._usages[key] = _usage(key, message, tokens)

    def _set(self, changes: Row, line: int) -> None:
        self._metadata |= changes
        if isinstance(changes.get("messages"), list):
            before, messages = list(self._current), as_rows(changes["messages"])
            for message in messages:
                self._put(message, line)
            listed = {as_name(message.get("id")) for message in messages}
            self._remove([key for key in before if key not in listed])

    def _patch(self, patch: Row) -> None:
        for update in (patch, *as_rows(patch.get("updates"))):
            if "content" in update and (entry := self._current.get(as_name(update.get("id")))):
                entry[1]["content"] = update["content"]
        if isinstance(removed := patch.get("removeIds"), list):
            self._remove(list(map(as_name, removed)))

    def _remove(self, ids: list[str]) -> None:
        removed = {key: self._current.pop(key) for key in ids if key in self._current}
        if self._since_summary and self._since_summary[0] in self._current:
            self._compacted |= removed
            said = {_gist(message) for _, message in removed.values()}
            newer = (key for key in self._since_summary if key in self._current)
            self._restated.update(key for key in newer if _gist(self._current[key][1]) in said)
        self._since_summary = []

    def _describe(self, program: str) -> None:
        session, metadata = self._out.session, self._metadata
        session.native_id = as_text(metadata.get("sessionId"))
        session.started = moment(metadata.get("startTime"))
        above, folder = os.path.split(self._log.folder)
        is_nested = os.path.basename(above) == "chats"
        if is_nested or folder == "chats":
            session.cwd = _project_folder(self._log, "../.." if is_nested else "..", metadata.get("projectHash"))
        if is_nested or metadata.get("kind") == "subagent":  # its `summary` is its answer, not a title
            session.relation, session.parent = "subagent", folder if is_nested else ""
        else:
            session.title = as_text(metadata.get("summary"))
            session.resume = [program, "--resume", session.native_id] if session.native_id else []

    def _add(self, key: str, line: int, row: Row, shown: set[str]) -> None:
        """`shown` has the results that replies hold, which the user turn after them repeats."""
        kind, pieces = row.get("type"), _pieces(row)
        message = Message(key, "user", moment(row.get("timestamp")), pieces, line)
        if kind in _REPLY_TYPES:
            shown.update(piece.call_id or piece.text for piece in pieces if piece.part is Part.TOOL_RESULT)
            message.role, message.model = "assistant", as_text(row.get("model"))
            message.ends_turn = is_final_answer("assistant", pieces) and self._out.session.relation != "subagent"
        elif kind in _NOTICE_TYPES:
            message.role, message.counted = "system", False
            message.ends_turn = kind == "error" or row.get("content") == _CANCELLATION
        else:
            unseen = [p for p in pieces if p.part is not Part.TOOL_RESULT or (p.call_id or p.text) not in shown]
            # `displayContent` is what was typed, where the model was sent something else.
            typed = "".join(piece.text for piece in part_pieces(row.get("displayContent")))
            message.pieces = with_command(typed, unseen) if typed.startswith("/") else set_apart(unseen)
        if message.pieces or kind in _REPLY_TYPES:
            self._out.add(message)
        if kind in _REPLY_TYPES and any(piece.tool == _ANSWERING_TOOL for piece in pieces):
            self._out.add(turn_end(f"end {key}", message.time))  # apart, since the reply still gains a result


def _pieces(message: Row) -> list[Piece]:
    kind, content = message.get("type"), message.get("content")
    if kind in _NOTICE_TYPES:
        return part_pieces(content, Part.INJECTED)
    if kind not in _REPLY_TYPES:
        return prompt_pieces(content) if kind == "user" else []
    thoughts = "\n".join(filter(None, map(_thought, as_rows(message.get("thoughts")))))
    reasoning = [Piece(Part.REASONING, thoughts)] if thoughts else []
    calls = [piece for call in as_rows(message.get("toolCalls")) for piece in _call_pieces(call)]
    # Resuming rewrites the content, which then repeats the thoughts and the calls.
    repeated = {piece.part for piece in (*reasoning, *calls)}
    return [*reasoning, *(piece for piece in part_pieces(content) if piece.part not in repeated), *calls]


def _thought(thought: Row) -> str:
    return "\n".join(filter(None, (as_text(thought.get("subject")), as_text(thought.get("description")))))


def _call_pieces(call: Row) -> list[Piece]:
    name, call_id = call.get("name"), call.get("id")
    results = part_pieces(call.get("result"), Part.TOOL_RESULT)
    if not results and (displayed := as_text(call.get("resultDisplay"))):
        results = [tool_result(displayed, call_id, name)]
    made = tool_call(name, call.get("args"), call_id)
    made.echo |= "(backtrail MCP Server)" in as_text(call.get("displayName"))  # the name may lack the server's
    return [made, *results]


def _gist(message: Row) -> tuple[str, ...]:
    """What a message keeps when it is written again without its id, thoughts and results."""
    dropped = (Part.REASONING, Part.TOOL_RESULT) if message.get("type") in _REPLY_TYPES else ()
    return tuple(piece.call_id or piece.text for piece in _pieces(message) if piece.part not in dropped)


def _usage(key: str, message: Row, tokens: Row) -> Usage:
    prompt, cached = as_count(tokens.get("input")), as_count(tokens.get("cached"))
    uncached = max(prompt - cached, 0) + as_count(tokens.get("tool"))
    output = as_count(tokens.get("output")) + as_count(tokens.get("thoughts"))
    return Usage(key, moment(message.get("timestamp")), as_text(message.get("model")), uncached, output, cached)


def _project_folder(log: Log, project: str, project_hash: object) -> str:
    """The log names no folder. Its own is named by a short name or, formerly, by the path's hash."""
    if marked := decode(log.beside(project, ".project_root")).strip():
        return marked
    name = os.path.basename(os.path.normpath(os.path.join(log.folder, project)))
    for path, short_name in as_row(dig(unwrap(log.beside(project, "../../projects.json")), "projects")).items():
        if short_name == name or hashlib.sha256(path.encode(errors="replace")).hexdigest() in (name, project_hash):
            return path
    return ""
