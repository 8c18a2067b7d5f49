"""A timeline by project, short enough to read out."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

from backtrail.cli.output import documents
from backtrail.cli.output.sessions import author, short_id
from backtrail.cli.output.terminal import BLUE, BOLD, CYAN, DIM, MAGENTA, paint
from backtrail.cli.output.turns import print_commits, print_failures, print_labelled, print_names
from backtrail.display.local_time import minute
from backtrail.display.text import clean, counted, preview, short_path

if TYPE_CHECKING:
    from backtrail.v1.logs_pb2 import TimelineEntry, TurnFailure

_TITLE_CHARACTERS = 70
_ANSWER_CHARACTERS = 120


def project_documents(entries: list[TimelineEntry]) -> list[documents.Document]:
    return [
        {
            **documents.pick(its_entries[0].session, "project_id project_name"),
            "sessions": [entry.session.session for entry in its_entries],
        }
        for its_entries in _by_project(entries)
    ]


def print_projects(entries: list[TimelineEntry]) -> None:
    for its_entries in _by_project(entries):
        session = its_entries[0].session
        commits = sum(len(turn.commits) for entry in its_entries for turn in entry.turns)
        facts = (short_path(session.project_root), counted(len(its_entries), "session"), counted(commits, "commit"))
        about = clean(" · ".join(filter(None, facts)))
        print(f"\n{paint(clean(session.project_name or 'no project'), BOLD)}  {paint(about, DIM)}")
        for entry in its_entries:
            _print_session(entry)


def _by_project(entries: list[TimelineEntry]) -> list[list[TimelineEntry]]:
    by_id = defaultdict(list)
    for entry in entries:
        by_id[entry.session.project_id].append(entry)
    return list(by_id.values())


def _print_session(entry: TimelineEntry) -> None:
    session = entry.session
    turns = entry.turns
    cells = (
        (minute(turns[0].time if turns else session.started), DIM),
        (preview(session.title, _TITLE_CHARACTERS), BOLD),
        (author(session), CYAN),
        (short_id(session), MAGENTA),
    )
    print("  " + "  ".join(paint(clean(text), style) for text, style in cells if text))
    edited = dict.fromkeys(file.path for turn in turns for file in turn.files if file.edited)
    print_names("edited", [short_path(path.removeprefix(f"{session.project_root}/")) for path in edited])
    print_failures(_still_failing(entry))
    print_commits(commit for turn in turns for commit in turn.commits)
    if turns and turns[-1].answered.text:
        print_labelled("answered", BLUE, preview(turns[-1].answered.text, _ANSWER_CHARACTERS))


def _still_failing(entry: TimelineEntry) -> list[TurnFailure]:
    """Return the last turn's failures that it did not get past. Earlier ones were for the next turn to deal with."""
    return [failure for turn in entry.turns[-1:] for failure in turn.failures if not failure.passed_later]
