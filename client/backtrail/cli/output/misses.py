"""What a search that found nothing says on stderr: what was probably meant, and the command to try next."""

from __future__ import annotations

import shlex
from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from backtrail.cli.output.sessions import author, short_id
from backtrail.cli.output.terminal import remark
from backtrail.display.text import preview

if TYPE_CHECKING:
    from backtrail.v1.logs_pb2 import Match, SearchHints

_TITLE_CHARACTERS = 60
_SNIPPET_CHARACTERS = 160
_LONGEST_QUESTION = 200
_FLAGS_KEPT = {
    "paths": "--dir",
    "sources": "--source",
    "agents": "--agent",
    "kinds": "--kind",
    "formats": "--format",
    "project": "--project",
    "sessions": "--session",
    "tree": "--tree",
    "file": "--file",
    "roles": "--role",
    "parts": "--part",
    "since": "--since",
    "until": "--until",
    "date": "--date",
    "echoes": "--echoes",
    "machines": "--machine",
    "hub": "--hub",
    "address": "--address",
}
_UNRANKED_PARTS = {"reasoning", "injected"}


def print_hints(hints: SearchHints, arguments: Namespace) -> None:
    if not hints.ranked_ready:
        remark("The ranked index is still being built, so spellings and close sessions were not looked for.")
    if hints.spellings:
        meant = " and ".join(f'"{each.meant}" for "{each.typed}"' for each in hints.spellings)
        remark(f"Did you mean {meant}?")
    if hints.closest:
        remark("Closest sessions:")
    for match in hints.closest:
        _print_session(match)
    if hints.words:
        how = "With the words in any order, this matches" if len(hints.words) > 1 else "This matches"
        remark(f"{how}: {_command(arguments, hints.words)}")
    if _may_rank(hints, arguments):
        question = hints.question if len(hints.question) <= _LONGEST_QUESTION else "QUESTION"
        remark(f"For the sessions that fit best: {_command(arguments, [question], '--ranked')}")


def _print_session(match: Match) -> None:
    record = match.record
    title = preview(match.session.title, _TITLE_CHARACTERS)
    cells = (short_id(match.session) or record.session, author(record), match.session.date, title)
    remark(f"  {'  '.join(filter(None, cells))}")
    if record.text != title:
        remark(f"    {preview(record.text, _SNIPPET_CHARACTERS)}")


def _may_rank(hints: SearchHints, arguments: Namespace) -> bool:
    """Tell whether a ranked search is allowed, and is worth a try."""
    if _UNRANKED_PARTS.intersection(arguments.parts or ()):
        return False
    return bool(hints.closest) or not arguments.ranked


def _command(arguments: Namespace, words: Sequence[str], *flags: str) -> str:
    """Return a search for these words, in the same scope."""
    options = list(flags)
    for name, flag in _FLAGS_KEPT.items():
        given = getattr(arguments, name)
        if given is True:
            options.append(flag)
        elif given:
            values = given if isinstance(given, list) else [given]
            options += (f"{flag}={value}" for value in values)  # a value may begin with a dash
    if any(word.startswith("-") for word in words):
        options.append("--")
    return shlex.join(["backtrail", "search", *options, *words])
