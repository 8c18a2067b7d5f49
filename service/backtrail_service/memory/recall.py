"""The block of memories for a prompt.

Tokens do not add up line by line, so every choice is tested on the whole block as it would be returned.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from backtrail_service.errors import ServiceError
from backtrail_service.memory.access import Access
from backtrail_service.memory.db import rows
from backtrail_service.memory.db.schema import Connection
from backtrail_service.memory.errors import InvalidError
from backtrail_service.memory.model import Memory
from backtrail_service.memory.settings import LARGEST_BLOCK, ZERO_WIDTH_SPACE
from backtrail_service.memory.tokens import CountTokens, token_counter

_HEADING = "Memories:"
_PINNED_FOOTER = "(left out: {} pinned, and any others)"
_RECENT_FOOTER = "(left out: {} recent)"
_MATCHES_NOTHING = "(?!)"
# Replaced here and not on printing, so that a block is safe for a terminal as it was measured.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Limits(NamedTuple):
    max_chars: int
    max_tokens: int | None
    count_tokens: CountTokens | None

    def allow(self, block: str) -> bool:
        if len(block) > self.max_chars:
            return False
        return self.max_tokens is None or self.count_tokens is None or self.count_tokens(block) <= self.max_tokens


class Budget(NamedTuple):
    """What all pinned memories leave of the limits; negative if they do not fit."""

    max_chars: int
    chars_left: int
    max_tokens: int = 0
    tokens_left: int = 0
    problem: str = ""
    """Why tokens could not be counted."""


class Block(NamedTuple):
    text: str
    included: list[int]


class Recalled(NamedTuple):
    """A block, and what it leaves out. `older` counts the memories that are too old to be considered."""

    block: Block
    omitted_pinned: list[int]
    omitted_recent: list[int]
    older: int
    tokens: int | None


def limits_for(
    access: Access, max_chars: int | None = None, max_tokens: int | None = None, tokenizer: str = ""
) -> Limits:
    """Return a call's limits, with the settings' for those that it leaves out.

    The first use of a tokenizer loads it, which is slow.
    """
    settings = access.settings
    if any(limit is not None and not 1 <= limit <= LARGEST_BLOCK for limit in (max_chars, max_tokens)):
        raise InvalidError(f"a limit of characters or tokens must be from 1 to {LARGEST_BLOCK:,}")
    path = access.caller.absolute(tokenizer) if tokenizer else settings.tokenizer
    if max_tokens and not path:
        raise InvalidError("a limit of tokens needs a tokenizer file")
    counter = token_counter(path) if path else None
    return Limits(
        max_chars=max_chars or settings.recall_max_chars,
        max_tokens=max_tokens or settings.recall_max_tokens,
        count_tokens=counter,
    )


def recall(db: Connection, access: Access, limits: Limits) -> Recalled:
    pinned = rows.newest(db, access.visible, pinned=True)
    recent = rows.newest(db, access.visible, pinned=False, limit=access.settings.recall_recent)
    block = compose(access, limits, pinned, recent)
    included = set(block.included)
    return Recalled(
        block=block,
        omitted_pinned=[memory.id for memory in pinned if memory.id not in included],
        omitted_recent=[memory.id for memory in recent if memory.id not in included],
        older=rows.count(db, access.visible) - len(pinned) - len(recent),
        tokens=limits.count_tokens(block.text) if limits.count_tokens else None,
    )


def budget(db: Connection, access: Access) -> Budget:
    """Return what the caller's pinned memories leave of the configured limits."""
    settings = access.settings
    page = _Page(access, rows.newest(db, access.visible, pinned=True))
    text = page.render(list(page.lines)).text
    chars = Budget(max_chars=settings.recall_max_chars, chars_left=settings.recall_max_chars - len(text))
    if settings.recall_max_tokens is None:
        return chars
    try:
        tokens = token_counter(settings.tokenizer)(text)
    except ServiceError as error:  # the write that asks is stored by now, and must not seem to have failed
        return chars._replace(problem=str(error))
    return chars._replace(max_tokens=settings.recall_max_tokens, tokens_left=settings.recall_max_tokens - tokens)


def compose(access: Access, limits: Limits, pinned: Sequence[Memory], recent: Sequence[Memory]) -> Block:
    """Return a block of the memories that fit the limits.

    Which pinned memories get in never depends on the recent ones, and none of those gets in before them all.
    """
    page = _Page(access, [*pinned, *recent])
    pinned_ids = [memory.id for memory in pinned]
    recent_ids = [memory.id for memory in recent]
    only_pinned = page.render(pinned_ids)
    if not limits.allow(only_pinned.text):
        some_pinned = page.fill(limits, fixed=[], wanted=pinned_ids, footer=_PINNED_FOOTER)
        return some_pinned or Block("", [])
    whole = page.render(pinned_ids + recent_ids)
    if limits.allow(whole.text):
        return whole
    some_recent = page.fill(limits, fixed=pinned_ids, wanted=recent_ids, footer=_RECENT_FOOTER)
    return some_recent or only_pinned


class _Page:
    """The lines of some memories, from which blocks are put together."""

    def __init__(self, access: Access, memories: Sequence[Memory]) -> None:
        self.lines = {memory.id: _line(access.shown(memory), access.is_stale(memory)) for memory in memories}
        # Only the first character is consumed, so that sequences that overlap are all broken.
        starts = (f"{re.escape(each[0])}(?={re.escape(each[1:])})" for each in access.settings.escape_sequences)
        self._delimiters = re.compile("|".join(starts) or _MATCHES_NOTHING)

    def render(self, ids: list[int], footer: str = "") -> Block:
        """Return the block of these memories, with the prompt's delimiters broken."""
        lines = [_HEADING] if ids else []
        lines += [self.lines[memory_id] for memory_id in ids]
        if footer:
            lines.append(footer)
        text = self._delimiters.sub(rf"\g<0>{ZERO_WIDTH_SPACE}", "\n".join(lines))
        return Block(text, ids)

    def fill(self, limits: Limits, fixed: list[int], wanted: list[int], footer: str) -> Block | None:
        """Add each wanted memory that fits beside a count of the rest. Return None if not even the count fits."""
        ids = fixed
        left_out = len(wanted)
        chars = sum(len(self.lines[memory_id]) for memory_id in fixed)
        start = self.render(fixed, footer.format(left_out))
        best = start if limits.allow(start.text) else None
        for memory_id in wanted:
            line_chars = len(self.lines[memory_id])
            if chars + line_chars > limits.max_chars:  # spares rendering a block that cannot fit
                continue
            trial_footer = footer.format(left_out - 1) if left_out > 1 else ""
            trial = self.render([*ids, memory_id], trial_footer)
            if limits.allow(trial.text):
                best = trial
                ids = trial.included
                left_out -= 1
                chars += line_chars
        return best


def _line(memory: Memory, is_stale: bool) -> str:
    marks = {"pinned": memory.pinned, "summary": memory.summary, "stale": is_stale}
    labels = [f"#{memory.id}", f"rev {memory.revision}"]
    labels += [mark for mark, holds in marks.items() if holds]
    # Indented, a further line of the text cannot pass for another memory.
    indented = "\n  ".join(memory.text.splitlines())
    return f"- ({', '.join(labels)}) " + _CONTROLS.sub("\ufffd", indented)
