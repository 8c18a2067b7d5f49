"""Prompts in which a tag marks the user's own words, so that all around it is the harness's."""

import re

from backtrail_service.readers.shapes.blocks import Wrappers, as_blocks, content_pieces, join_text
from backtrail_service.records import Part, Piece

ARGUMENTS_TAG = "<command-args>"

_COMMAND_NAME = re.compile(r"<command-name>/?([^<\n]+)</command-name>")


class OwnWords:
    """The tags in which a harness wraps the user's own words."""

    def __init__(self, *tags: str, otherwise: Wrappers) -> None:
        """`otherwise` tells what is injected in a text without these tags."""
        self._opening = re.compile(rf"<({'|'.join(tags)})(?:\s[^<>\n]*)?>")
        self._otherwise = otherwise

    def find(self, text: str) -> tuple[str, str, str] | None:
        """Return what is before, in and after the tag. It runs to its last closing, since users may quote one."""
        opening = self._opening.search(text)
        if opening is None:
            return None
        words, closing, after = text[opening.end() :].rpartition(f"</{opening[1]}>")
        if not closing:
            return None
        before = text[: opening.start()]
        return before.strip(), words.strip(), after.strip()

    def split(self, text: str) -> list[Piece]:
        """Return the user's words in a text, and the rest as injected."""
        found = self.find(text)
        if found is None:
            return self._otherwise.split(text)
        before, words, after = found
        return join_text([Piece(Part.MESSAGE, words), Piece(Part.INJECTED, before), Piece(Part.INJECTED, after)])

    def pieces(self, content: object) -> list[Piece]:
        """Return the pieces of a user's message, given as a string or as blocks."""
        pieces: list[Piece] = []
        for block in as_blocks(content):
            for piece in content_pieces(block):
                pieces += self.split(piece.text) if piece.part is Part.MESSAGE else [piece]
        return join_text(pieces)


def tagged_command(pieces: list[Piece]) -> str:
    """Return the slash command whose tags were set apart as injected, as it was typed; empty if there is none."""
    for piece in pieces:
        if piece.part is not Part.INJECTED or not piece.text.lstrip().startswith("<command-"):
            continue
        if name := _COMMAND_NAME.search(piece.text):
            whole = "".join(each.text for each in pieces)
            arguments = whole.partition(ARGUMENTS_TAG)[2].partition("</command-args>")[0]
            return f"/{name[1].strip()} {arguments.strip()}".rstrip()
    return ""


USER_QUERY = OwnWords(
    "user_query",
    otherwise=Wrappers(
        "user_info",
        "rules",
        "system[_-]reminder",
        "system_notification",
        "project_(?:context|layout|guidance)",
        "git_status",
        "agent_(?:skills|transcripts)",
        "additional_data",
        "attached_files",
        "open_and_recently_viewed_files",
        "command-(?:name|message)",
        "local-command-[a-z]+",
    ),
)
"""Cursor's convention, which CodeBuddy shares."""

ADDED_CONTEXT = (
    "timestamp",
    "manually_attached_skills",
    "cursor_commands",
    "dynamic_tool(?:s|_catalog)",
    "(?:code|terminal)_selection",
    "image_files",
    "uploaded_documents",
    "external_links",
    "git_diff_from_branch_to_main",
    "current_time",
    "identity_context",
    "(?:memory_and_skills|automation_system)_reminder",
    "teammate-message",
    "task-notification",
)
"""More tags of those two, for `HarnessText`. Cursor's keys are made from what `USER_QUERY` leaves, so it stays."""
