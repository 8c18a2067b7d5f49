"""What the user said in one of Codex's user-role messages, and what the harness put there."""

import re

from backtrail_service.readers.shapes.blocks import Wrappers, content_pieces
from backtrail_service.readers.shapes.own_words import as_injected, keep_own_words, outside
from backtrail_service.readers.values import Row, as_text, dig
from backtrail_service.records import Piece

# These decide where a message is cut into records, and with that its key. Add a new tag to `_NOTICE_TAGS` instead.
_CONTEXT_TAGS = Wrappers(
    "environment_context",
    "user_instructions",
    "INSTRUCTIONS",
    "turn_aborted",
    "subagent_notification",
    "user_shell_command",
    "skill",
    "recommended_plugins",
)
_NOTICE_TAGS = Wrappers(
    "(?:image|audio)(?=>| name=)",
    "(?:apps|skills|plugins|environments)_instructions",
    "agent_message_board_notification",
    "codex_delegation",
    "codex_internal_context",
    "ENVIRONMENT_CONTEXT",
    "external_[A-Za-z0-9_-]+",
    "goal_context",
    "heartbeat",
    "hook_prompt",
    "in-app-browser-context",
    "user_action",
)
_NOTICE_OPENINGS = (
    "# AGENTS.md instructions",
    "Another language model started to solve this problem",
    "Warning: apply_patch was requested via ",
    "Warning: The maximum number of unified exec processes",
    "Warning: Your account was flagged for potentially high-risk cyber activity",
)
_REQUEST_HEADING = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)


def context_apart(content: object) -> list[Piece]:
    """Return the pieces of a user-role message, with the standing context apart from the rest."""
    return content_pieces(content, wrappers=_CONTEXT_TAGS)


def notices_apart(item: Row, pieces: list[Piece]) -> list[Piece]:
    """Return the pieces that `context_apart` gave, with only the user's own words left as `message`."""
    return as_injected(pieces) if _is_labelled_as_harness(item) else keep_own_words(pieces, own_words)


def own_words(text: str) -> str:
    """Return what the user typed of a text."""
    if text.startswith(_NOTICE_OPENINGS):
        return ""
    words = outside(_NOTICE_TAGS, text)
    # The editor extension and the app put sections on open files and selections before the request.
    if words.lstrip().startswith("#") and _REQUEST_HEADING.search(words):
        return _REQUEST_HEADING.split(words)[-1].strip()
    return words


def _is_labelled_as_harness(item: Row) -> bool:
    """Return whether the log says that none of the message's blocks is the user's.

    Recent releases give each block a kind, such as `user.text` or `generic.turn_aborted`.
    """
    kinds = dig(item, "internal_chat_message_metadata_passthrough", "content_item_kinds")
    if not kinds or not isinstance(kinds, list):
        return False
    return not any(as_text(kind).startswith(("user.", "unknown")) for kind in kinds)
