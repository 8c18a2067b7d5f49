"""A Gemini chat: metadata and messages, written whole or as a journal that must be replayed."""

import hashlib
import os
from typing import NamedTuple

from backtrail_service.facts import State
from backtrail_service.readers.base import DocumentReader
from backtrail_service.readers.families.gemini_prompts import set_apart
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.gemini_parts import part_pieces, prompt_pieces
from backtrail_service.readers.shapes.gemini_results import of_status
from backtrail_service.readers.shapes.harness_text import with_command
from backtrail_service.readers.shapes.held_state import StateHolder
from backtrail_service.readers.shapes.odd_rows import object_rows, skip_if_odd
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.shapes.turn_ends import is_final_answer, turn_end
from backtrail_service.readers.times import moment
from backtrail_service.readers.values import Row, as_count, as_name, as_row, as_rows, as_text, decode, dig, unwrap
from backtrail_service.records import Message, Part, Piece, Usage

_REPLY_TYPES = ("gemini", "qwen", "tabnine")
_NOTICE_TYPES = ("info", "warning", "error")
_CANCELLATIONS = ("Request cancelled.", "User cancelled the request.")
_ANSWERING_TOOL = "complete_task"


class _Entry(NamedTuple):
    first_line: int
    message: Row


class WholeChatReader(DocumentReader):
    """The document that the first releases of both Gemini CLI and Qwen Code wrote."""

    files = ("*.json",)
    version = 2
    marks_turn_ends = True

    @classmethod
    def claims(cls, log: Log) -> bool:
        chat = as_row(log.json)
        if not ({"sessionId", "projectHash"} <= chat.keys() and isinstance(chat.get("messages"), list)):
            return False
        has_qwen_reply = any(message.get("type") == "qwen" for message in as_rows(chat["messages"]))
        is_qwen = has_qwen_reply or ".qwen" in log.path.split(os.sep)
        return cls.agent == ("qwen" if is_qwen else "gemini")

    def read(self, log: Log) -> None:
        chat = Chat(log)
        chat.read_whole(log.json)
        chat.finish(self.agent)


class Chat:
    """Builds up a chat's messages from a document or a journal, and then writes them to the transcript."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._out = log.transcript()
        self._metadata: Row = {}
        self._current: dict[str, _Entry] = {}
        self._compacted: dict[str, _Entry] = {}
        """What a summary replaced. The model no longer sees it, but it was said."""
        self._restated: set[str] = set()
        """The new ids under which a compaction wrote its last messages again."""
        self._since_summary: list[str] = []
        """The ids of the latest summary and of what followed it, until the model next replies."""
        self._abandoned: set[str] = set()
        """What the program itself took out of the model's context when a turn broke off. It was still said."""
        self._usages: dict[str, Usage] = {}
        self._states = StateHolder()
        self._is_mid_turn = False

    def read_whole(self, document: Row) -> None:
        self._metadata = document
        for position, message in enumerate(object_rows(document.get("messages"), self._out), 1):
            with skip_if_odd(self._out):
                self._put(message, position)

    def replay(self) -> None:
        """Apply each row of a journal."""
        for line, row in self._log.rows(self._out):
            with skip_if_odd(self._out):
                if "$rewindTo" in row:
                    self._rewind(as_name(row["$rewindTo"]))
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
        for key in sorted(entries, key=lambda key: entries[key].first_line):
            if key not in self._restated:
                with skip_if_odd(self._out):
                    self._add(key, entries[key], shown)
        for usage in self._usages.values():  # a reply that was taken back has still been paid for
            self._out.spend(usage)

    def _rewind(self, target: str) -> None:
        """Drop the target and all after it; everything, if it is not known.

        A prompt that got no reply stays: the program rewinds to it by itself when the request fails.
        """
        ids = list(self._current)
        start = ids.index(target) if target in ids else 0
        if target in ids and not any(map(self._is_reply, ids[start:])):
            self._abandoned.update(ids[start:])
            return
        for message_id in ids[start:]:
            del self._current[message_id]

    def _put(self, message: Row, line: int) -> None:
        """Add a message, or replace the one with its id."""
        key = as_name(message.get("id")) or f"{line} {len(self._current)}"
        if key not in self._current:
            if message.get("type") == "user" and any(piece.part is Part.SUMMARY for piece in _pieces(message)):
                self._since_summary = [key]
            elif message.get("tokens"):
                self._since_summary = []
            elif self._since_summary:
                self._since_summary.append(key)
        earlier = self._current.get(key)
        self._current[key] = _Entry(earlier.first_line if earlier else line, message)
        if tokens := as_row(message.get("tokens")):
            self._usages[key] = _usage(key, message, tokens)

    def _set(self, changes: Row, line: int) -> None:
        """Apply changed metadata, which may list all messages anew."""
        self._metadata |= changes
        if isinstance(changes.get("messages"), list):
            before = list(self._current)
            messages = as_rows(changes["messages"])
            for message in messages:
                self._put(message, line)
            listed = {as_name(message.get("id")) for message in messages}
            self._remove([key for key in before if key not in listed])

    def _patch(self, patch: Row) -> None:
        for update in (patch, *as_rows(patch.get("updates"))):
            entry = self._current.get(as_name(update.get("id")))
            if entry and "content" in update:
                entry.message["content"] = update["content"]
        removed = patch.get("removeIds")
        if isinstance(removed, list):
            self._remove(list(map(as_name, removed)))

    def _remove(self, ids: list[str]) -> None:
        """Remove messages. If a summary has just taken their place, keep them as compacted."""
        is_compaction = bool(self._since_summary) and self._since_summary[0] not in ids
        if ids and not is_compaction:
            self._abandoned.update(set(ids).intersection(self._broken_turn()))
            ids = [key for key in ids if key not in self._abandoned]
        removed = {}
        for key in ids:
            if key in self._current:
                removed[key] = self._current.pop(key)
        if self._since_summary and self._since_summary[0] in self._current:
            self._compacted |= removed
            said = {_gist(entry.message) for entry in removed.values()}
            newer = (key for key in self._since_summary if key in self._current)
            self._restated.update(key for key in newer if _gist(self._current[key].message) in said)
        self._since_summary = []

    def _broken_turn(self) -> list[str]:
        """Return the ids of the last turn if it was cancelled or got no reply, and else none."""
        turn = []
        for key, entry in reversed(self._current.items()):
            turn.append(key)
            if _is_prompt(entry.message):
                break
        is_cancelled = any(_is_cancellation(self._current[key].message) for key in turn)
        return turn if is_cancelled or not any(map(self._is_reply, turn)) else []

    def _is_reply(self, key: str) -> bool:
        return self._current[key].message.get("type") in _REPLY_TYPES

    def _describe(self, program: str) -> None:
        session = self._out.session
        metadata = self._metadata
        session.native_id = as_text(metadata.get("sessionId"))
        session.started = moment(metadata.get("startTime"))
        above, folder = os.path.split(self._log.folder)
        is_nested = os.path.basename(above) == "chats"
        if is_nested or folder == "chats":
            session.cwd = _project_folder(self._log, "../.." if is_nested else "..", metadata.get("projectHash"))
        if is_nested or metadata.get("kind") == "subagent":  # its `summary` is its answer, not a title
            session.relation = "subagent"
            session.parent = folder if is_nested else ""
        else:
            session.title = as_text(metadata.get("summary"))
            session.resume = [program, "--resume", session.native_id] if session.native_id else []

    def _add(self, key: str, entry: _Entry, shown: set[str]) -> None:
        """Add a message to the transcript. `shown` has the results that replies hold, which the next turn repeats."""
        row = entry.message
        kind = row.get("type")
        pieces = _pieces(row)
        message = Message(key, "user", moment(row.get("timestamp")), pieces, line=entry.first_line)
        if kind in _REPLY_TYPES:
            shown.update(_identity(piece) for piece in pieces if piece.part is Part.TOOL_RESULT)
            message.role = "assistant"
            message.model = as_text(row.get("model"))
            message.ends_turn = is_final_answer("assistant", pieces) and self._out.session.relation != "subagent"
        elif kind in _NOTICE_TYPES:
            message.role = "system"
            message.counted = False
            message.ends_turn = kind == "error"
        else:
            unseen = [piece for piece in pieces if piece.part is not Part.TOOL_RESULT or _identity(piece) not in shown]
            # `displayContent` is what was typed, where the model was sent something else.
            typed = "".join(piece.text for piece in part_pieces(row.get("displayContent")))
            message.pieces = with_command(typed, unseen) if typed.startswith("/") else set_apart(unseen)
        if message.pieces or kind in _REPLY_TYPES:
            self._note_state(message, row)
            self._out.add(message)
        if kind in _REPLY_TYPES and any(piece.tool == _ANSWERING_TOOL for piece in pieces):
            self._out.add(turn_end(f"end {key}", message.time))  # apart, since the reply still gains a result

    def _note_state(self, message: Message, row: Row) -> None:
        """Set where the session stands after a message. Notices that follow a turn's end do not change that."""
        is_prompt = message.role == "user" and any(piece.part is Part.MESSAGE for piece in message.pieces)
        if is_prompt or message.role == "assistant":
            self._states.release()
            self._is_mid_turn = True
        if _is_cancellation(row):
            message.ends_turn = True
            self._states.hold(State.INTERRUPTED)
        elif row.get("type") == "error" and self._is_mid_turn:
            for piece in message.pieces:
                piece.part = Part.MESSAGE  # it stands for the reply, so transcripts show it
            self._states.hold(State.ERROR, message.pieces[0].text)
        elif is_prompt and message.key in self._abandoned:  # it failed or was cancelled: the log does not say
            message.ends_turn = True
            self._states.hold(State.UNKNOWN)
        self._states.apply_held_state(message)
        if message.ends_turn:
            self._is_mid_turn = False


def _is_prompt(message: Row) -> bool:
    return message.get("type") == "user" and any(piece.part is Part.MESSAGE for piece in _pieces(message))


def _is_cancellation(message: Row) -> bool:
    """Return whether a message shows that the user stopped the turn. If only some calls were refused, it goes on."""
    if message.get("type") in _NOTICE_TYPES:
        return message.get("content") in _CANCELLATIONS
    calls = as_rows(message.get("toolCalls"))
    return bool(calls) and all(call.get("status") == "cancelled" for call in calls)


def _pieces(message: Row) -> list[Piece]:
    kind = message.get("type")
    content = message.get("content")
    if kind in _NOTICE_TYPES:
        return part_pieces(content, Part.INJECTED)
    if kind not in _REPLY_TYPES:
        return prompt_pieces(content) if kind == "user" else []
    thoughts = "\n".join(filter(None, map(_thought, as_rows(message.get("thoughts")))))
    reasoning = [Piece(Part.REASONING, thoughts)] if thoughts else []
    calls = [piece for call in as_rows(message.get("toolCalls")) for piece in _call_pieces(call)]
    # Resuming rewrites the content, which then repeats the thoughts and the calls.
    repeated = {piece.part for piece in (*reasoning, *calls)}
    rest = [piece for piece in part_pieces(content) if piece.part not in repeated]
    return [*reasoning, *rest, *calls]


def _identity(piece: Piece) -> str:
    return piece.call_id or piece.text


def _thought(thought: Row) -> str:
    return "\n".join(filter(None, (as_text(thought.get("subject")), as_text(thought.get("description")))))


def _call_pieces(call: Row) -> list[Piece]:
    name = call.get("name")
    call_id = call.get("id")
    results = part_pieces(call.get("result"), Part.TOOL_RESULT)
    displayed = as_text(call.get("resultDisplay"))
    if displayed and not results:
        results = [tool_result(displayed, call_id, name)]
    made = tool_call(name, call.get("args"), call_id)
    if "(backtrail MCP Server)" in as_text(call.get("displayName")):  # the name may lack the server's
        made.echo = True
    told = next((result.outcome for result in results if result.outcome), None)
    made.outcome = told or of_status(call.get("status"), made.tool)
    for result in results:
        result.outcome = made.outcome
    return [made, *results]


def _gist(message: Row) -> tuple[str, ...]:
    """Return what a message keeps when it is written again without its id, thoughts and results."""
    dropped = (Part.REASONING, Part.TOOL_RESULT) if message.get("type") in _REPLY_TYPES else ()
    return tuple(_identity(piece) for piece in _pieces(message) if piece.part not in dropped)


def _usage(key: str, message: Row, tokens: Row) -> Usage:
    prompt = as_count(tokens.get("input"))
    cached = as_count(tokens.get("cached"))
    uncached = max(prompt - cached, 0) + as_count(tokens.get("tool"))
    output = as_count(tokens.get("output")) + as_count(tokens.get("thoughts"))
    time = moment(message.get("timestamp"))
    return Usage(key, time, as_text(message.get("model")), tokens_in=uncached, tokens_out=output, cache_read=cached)


def _project_folder(log: Log, project: str, project_hash: object) -> str:
    """Return the project's path, which the log does not name.

    The log's own folder is named by a short name or, formerly, by the path's hash.
    """
    if marked := decode(log.beside(project, ".project_root")).strip():
        return marked
    name = os.path.basename(os.path.normpath(os.path.join(log.folder, project)))
    registry = unwrap(log.beside(project, "../../projects.json"))
    for path, short_name in as_row(dig(registry, "projects")).items():
        path_hash = hashlib.sha256(path.encode(errors="replace")).hexdigest()
        if short_name == name or path_hash in (name, project_hash):
            return path
    return ""
