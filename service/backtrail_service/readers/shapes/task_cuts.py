"""Messages that Cline's extension or a fork cut from the model's history, and that only the screen still has.

The two views share no ids, so their messages are matched by their words.
"""

import re
from collections import defaultdict
from dataclasses import replace

from backtrail_service.readers.shapes.task_screen import screen_messages
from backtrail_service.readers.values import Row
from backtrail_service.records import Message, Part

# The model is given other words for a mention or a slash command, and tags are taken out of its replies.
_REWORDED = re.compile(r"(?<!\S)[@/]\S+|</?\w+>")
_PROBE_LENGTH = 60
_TELLING_LENGTH = 20
"""Fewer characters, such as those of "yes", can be found anywhere."""


def with_cut_messages(messages: list[Message], screen: list[Row]) -> list[Message]:
    """Return the model's view, with what it has lost put back from the screen."""
    requests = sum(row.get("say") == "api_req_started" for row in screen)
    if requests <= sum(message.role == "user" for message in messages):  # each request adds one to an uncut view
        return messages
    stretches = _stretches(screen, [_squeezed(_text_of(message)) for message in messages])
    whole = []
    for position, message in enumerate(messages):
        whole.append(message)
        whole += [replace(cut, key=f"screen {cut.key}", line=0) for cut in stretches.get(position, ())]
    return whole


def _stretches(screen: list[Row], texts: list[str]) -> dict[int, list[Message]]:
    """Return the screen's messages that the texts lack, by the position of the last text before them."""
    stretches: dict[int, list[Message]] = defaultdict(list)
    position = 0
    undecided: list[Message] = []  # tools and short remarks, which count as cut between two messages that are
    is_in_cut = False
    for shown in screen_messages(screen):
        if screen[shown.line - 1].get("partial"):
            continue
        probe = _probe(shown)
        holders = [at for at, text in enumerate(texts) if probe in text] if probe else []
        if probe and not holders:
            stretches[position] += [*undecided, shown]
            undecided = []
            is_in_cut = True
        elif len(probe) >= _TELLING_LENGTH:
            position = next((at for at in holders if at >= position), position)
            undecided = []
            is_in_cut = False
        elif is_in_cut:
            undecided.append(shown)
    return stretches


def _probe(shown: Message) -> str:
    """Return words of a screen's message that the model's view would have as they are; empty for a tool."""
    (piece,) = shown.pieces
    if piece.part is not Part.MESSAGE:
        return ""
    return max(map(_squeezed, _REWORDED.split(piece.text)), key=len)[:_PROBE_LENGTH]


def _text_of(message: Message) -> str:
    # A summary quotes the very messages that it replaced.
    return "".join(piece.text for piece in message.pieces if piece.part is not Part.SUMMARY)


def _squeezed(text: str) -> str:
    return "".join(text.split())
