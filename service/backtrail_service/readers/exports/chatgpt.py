"""ChatGPT's export: each conversation is a tree, in which an edit or a regenerated reply starts a branch."""

import re
from collections import defaultdict

from backtrail_service.readers.exports.base import ExportReader
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_amount, as_name, as_row, as_rows, as_text, dig, first, unwrap
from backtrail_service.records import INJECTING_ROLES, Message, Part, Piece, Time

# Characters of private use mark what the page draws in a sentence: a citation, a picture, or a name with a link.
_WIDGET = re.compile("\ue200([^\ue200-\ue202]*)\ue202?([^\ue200\ue201]*)\ue201")
_MARK = re.compile("[\ue200-\ue206]")
_DISPLAY_MATTER = ("reasoning_recap", "tether_browsing_display")
_CONTEXT_FIELDS = {
    "user_editable_context": ("user_profile", "user_instructions"),
    "model_editable_context": ("model_set_context",),
}


class ChatGptReader(ExportReader):
    agent = "chatgpt"

    @classmethod
    def claims(cls, conversation: Row) -> bool:
        return isinstance(conversation.get("mapping"), dict)

    def id_of(self, conversation: Row) -> str:
        return as_name(first(conversation, "conversation_id", "id"))

    def changed(self, conversation: Row) -> Time:
        return moment(conversation.get("update_time"))

    def read(self, conversation: Row, out: Transcript) -> None:
        out.session.title = as_text(conversation.get("title"))
        out.session.started = moment(conversation.get("create_time"))
        nodes = {key: as_row(node) for key, node in conversation["mapping"].items()}
        shown = _shown_thread(nodes, as_name(conversation.get("current_node")))
        time = out.session.started
        for key in _in_order(nodes, shown):
            said = nodes[key].get("message")
            if said is None:
                continue
            with skip_if_odd(out):
                time = moment(said["create_time"]) if said.get("create_time") else guessed(time)
                message = _message(key, said, time)
                if shown and key not in shown:
                    message.meta = {"branch": "abandoned"}
                if message.pieces:
                    out.add(message)


def _shown_thread(nodes: dict[str, Row], last: str) -> set[str]:
    thread: set[str] = set()
    while last in nodes and last not in thread:
        thread.add(last)
        last = as_name(nodes[last].get("parent"))
    return thread


def _in_order(nodes: dict[str, Row], shown: set[str]) -> list[str]:
    """Return every node after its parent. Abandoned branches come before the one that the page shows."""

    def rank(key: str) -> tuple[bool, float]:
        return key in shown, as_amount(dig(nodes[key], "message", "create_time"))

    ranked = sorted(nodes, key=rank)
    children: dict[str | None, list[str]] = defaultdict(list)
    for key in ranked:
        parent = as_name(nodes[key].get("parent"))
        children[parent if parent in nodes else None].append(key)
    ordered = []
    pending = children[None][::-1]
    while pending:
        ordered.append(pending.pop())
        pending += reversed(children[ordered[-1]])
    # No root leads to nodes whose parents form a circle.
    return list(dict.fromkeys((*ordered, *ranked)))


def _message(key: str, said: Row, time: Time) -> Message:
    role = as_text(said["author"]["role"])
    pieces = [piece for piece in _pieces(role, said) if piece.text.strip()]
    message = Message(key, role, time, pieces)
    message.counted = any(piece.part not in (Part.INJECTED, Part.REASONING) for piece in pieces)
    if role == "assistant":
        message.model = as_text(dig(said, "metadata", "model_slug"))
        message.ends_turn = is_final_answer(role, pieces) and said.get("end_turn") is not False
    return message


def _pieces(role: str, said: Row) -> list[Piece]:
    content = as_row(said.get("content"))
    kind = as_text(content.get("content_type"))
    if kind in _DISPLAY_MATTER:
        return []
    if kind == "thoughts":
        return [Piece(Part.REASONING, _joined([each.get("content") for each in as_rows(content.get("thoughts"))]))]
    if kind in _CONTEXT_FIELDS:
        return [Piece(Part.INJECTED, _joined([content.get(field) for field in _CONTEXT_FIELDS[kind]]))]
    text = _text_of(content)
    recipient = as_text(said.get("recipient"))
    if role == "assistant" and recipient not in ("", "all"):
        return [tool_call(recipient, text)]
    if role in INJECTING_ROLES or dig(said, "metadata", "is_visually_hidden_from_conversation"):
        return [Piece(Part.INJECTED, text)]
    if role == "tool":
        return [tool_result(text, tool=said["author"].get("name"))]
    return [Piece(Part.MESSAGE, text if role == "user" else _without_widgets(text))]


def _text_of(content: Row) -> str:
    parts = content.get("parts")
    if not isinstance(parts, list):
        return _joined([content.get(field) for field in ("title", "url", "text")])
    # Of the objects, only the transcription of speech has a text.
    return _joined([part.get("text") if isinstance(part, dict) else part for part in parts])


def _joined(values: list[object]) -> str:
    return "\n".join(filter(None, map(as_text, values)))


def _without_widgets(text: str) -> str:
    return _MARK.sub("", _WIDGET.sub(_words_shown, text))


def _words_shown(widget: re.Match[str]) -> str:
    """Return the name that an entity stands for, which is part of its sentence. Other widgets have no words."""
    fields = unwrap(widget[2]) if widget[1] == "entity" else None
    return as_text(fields[1]) if isinstance(fields, list) and len(fields) > 1 else ""
