"""The lines of a timeline that say what was done."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from backtrail.cli.output.follow_ups import follow_up
from backtrail.cli.output.terminal import DIM, GREEN, RED, YELLOW, paint
from backtrail.display.text import clean, preview
from backtrail.outcomes import failure_notes

if TYPE_CHECKING:
    from backtrail.v1.logs_pb2 import TurnCommit, TurnFailure

_LISTED_NAMES = 8
_LISTED_FAILURES = 5
_PREVIEW_CHARACTERS = 100


def print_labelled(label: str, style: str, text: str) -> None:
    print(f"    {paint(label.ljust(8), style)}  {text}")


def print_names(label: str, names: Sequence[str]) -> None:
    if not names:
        return
    listed = clean(", ".join(names[:_LISTED_NAMES]))
    if len(names) > _LISTED_NAMES:
        listed += f" and {len(names) - _LISTED_NAMES} more"
    print_labelled(label, YELLOW, listed)


def print_commits(commits: Iterable[TurnCommit]) -> None:
    for commit in commits:
        print_labelled("commit", GREEN, clean(commit.subject) or paint("(its message is not in the log)", DIM))


def print_failures(failures: Sequence[TurnFailure]) -> None:
    for failure in failures[:_LISTED_FAILURES]:
        print_labelled("failed", RED, f"{preview(failure.command, _PREVIEW_CHARACTERS)}  ({failure_notes(failure)})")
    if len(failures) > _LISTED_FAILURES:
        listing = follow_up("commands --failed")
        print_labelled("failed", RED, f"{len(failures) - _LISTED_FAILURES} more; see `{listing}`")
