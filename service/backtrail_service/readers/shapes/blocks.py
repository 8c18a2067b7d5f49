"""Content as a string or a list of typed blocks: Anthropic's shape, and its many relatives."""

import re

from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.values import Row, as_text, first
from backtrail_service.records import Part, Piece

_TEXT = frozenset(("text", "input_text", "output_text"))
_REASONING = frozenset(("thinking", "reasoning", "think", "summary_text", "reasoning_text"))
_CALLS = frozenset(("tool_use", "server_tool_use", "mcp_tool_use", "toolCall", "tool_call", "tool-call"))
_RESULTS = frozenset(("tool_result", "toolResult", "tool-result"))
_CALL_IDS = ("tool_use_id", "toolCallId", "tool_call_id", "call_id", "id")
_MESSAGE = Part.MESSAGE  # faster to look up, and every message passes here
_LONGEST_OPENING_TAG = 200


class Wrappers:
    """The tags in which a harness wraps what it adds to the user's words."""

    def __init__(self, *tags: str) -> None:
        """Compile the tags, each a regex for a tag's name."""
        self._opening = re.compile(rf"^[ \t]*<({'|'.join(tags)})(?:\s[^<>\n]*)?>", re.MULTILINE)

    def split(self, text: str) -> list[Piece]:
        """Return the user's own words apart from the wrapped spans that start a line or follow another."""
        if "<" not in text:
            return [Piece(Part.MESSAGE, text)]
        own: list[str] = []
        injected: list[str] = []
        unclosed: set[str] = set()  # remembered, so that the text is searched for each only once
        position = 0  # where the text that is not yet given out begins
        searched = 0
        while opening := self._opening.search(text, searched):
            closing = f"</{opening[1]}>"
            end = -1 if closing in unclosed else text.find(closing, opening.end())
            if end < 0:
                unclosed.add(closing)
                searched = opening.end()
                continue
            own.append(text[position : opening.start()])
            position = end + len(closing)
            injected.append(text[opening.start() : position])
            if self._opening.match(text[position : position + _LONGEST_OPENING_TAG]):
                # One wrapper right after another. Cutting the text here makes it start a line.
                text = text[position:]
                position = 0
            searched = position
        if not injected:
            return [Piece(Part.MESSAGE, text)]
        own.append(text[position:])
        said = "\n".join(filter(None, map(str.strip, own)))
        context = Piece(Part.INJECTED, "\n".join(injected))
        return [Piece(Part.MESSAGE, said), context] if said else [context]


def content_pieces(content: object, part: Part = Part.MESSAGE, wrappers: Wrappers | None = None) -> list[Piece]:
    """Return the pieces of a message's content. Its text becomes `part`, less what `wrappers` marks as injected."""
    pieces: list[Piece] = []
    for block in content if isinstance(content, list) else (content,):
        text = block
        if isinstance(block, dict):
            kind = as_text(block.get("type"))
            is_text = kind in _TEXT if kind else "text" in block
            if not is_text:
                if other := _other_piece(kind, block):
                    pieces.append(other)
                continue
            text = block.get("text")
        if not text or not isinstance(text, str):
            continue
        if wrappers and part is _MESSAGE:
            pieces += wrappers.split(text)
        else:
            pieces.append(Piece(part, text))
    return join_text(pieces) if len(pieces) > 1 else pieces


def as_blocks(content: object) -> list[object]:
    """Return content as a list, also where it is one string or one block."""
    return content if isinstance(content, list) else [content]


def join_text(pieces: list[Piece]) -> list[Piece]:
    """Return one piece for each part, in the place of its first; tool calls and results stay apart."""
    joined: list[Piece] = []
    texts: dict[Part, list[str]] = {}
    for piece in pieces:
        if piece.part in (Part.TOOL_CALL, Part.TOOL_RESULT):
            joined.append(piece)
        elif piece.text:
            if piece.part not in texts:
                joined.append(piece)
            texts.setdefault(piece.part, []).append(piece.text)
    return [Piece(piece.part, "\n".join(texts[piece.part])) if piece.part in texts else piece for piece in joined]


def _other_piece(kind: str, block: Row) -> Piece | None:
    if kind in _CALLS:
        name = block.get("name") or block.get("toolName")
        arguments = block.get("input") or first(block, "input", "arguments", "args")
        return tool_call(name, arguments, first(block, *_CALL_IDS))
    if kind in _RESULTS or kind.endswith("_tool_result"):
        output = block.get("content") or first(block, "content", "output", "result")
        call_id = block.get("tool_use_id") or first(block, *_CALL_IDS)
        return tool_result(output, call_id, block.get("name") or block.get("toolName"))
    thought = as_text(first(block, "thinking", "text", "think")) if kind in _REASONING else ""
    return Piece(Part.REASONING, thought) if thought else None
