"""`backtrail why`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser, add_no_redact, add_period, add_sources
from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.follow_ups import follow_up
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.origins import origin_document, print_origin
from backtrail.cli.output.terminal import BOLD, CYAN, DIM, GREEN, YELLOW, paint, remark
from backtrail.display.text import clean, counted
from backtrail.line_ranges import line_range

if TYPE_CHECKING:
    from backtrail.v1.edits_pb2 import AuthoredLine, Contributor, Origin

_LISTED_FILES = 5
_EVIDENCE = {
    "hash": "git printed the hash",
    "subject": "the same subject",
    "time": "the same minute",
    "files": "it changed these files",
}


def add_arguments(parser: Parser) -> None:
    subject = parser.add_mutually_exclusive_group(required=True)
    subject.add_argument("target", nargs="?", metavar="PATH[:LINE[-LINE]]", help="a file, or some of its lines")
    subject.add_argument("--commit", metavar="REV", help="a commit of the repository here, or of that in --project")
    add_no_redact(parser)
    add_sources(parser)
    add_period(parser)
    parser.examples("src/login.py:40-55", "--commit HEAD~2")


def run(arguments: Namespace) -> bool:
    return _explain_lines(arguments) if arguments.commit is None else _explain_commit(arguments)


def _explain_lines(arguments: Namespace) -> bool:
    path, first, last = line_range(arguments.target)
    with connect(arguments) as client:
        found = client.why(path, first_line=first, last_line=last, **options(arguments, "no_redact"))
        lines = list(found)
    if arguments.json:
        documents.print_json(
            {
                "command": "why",
                **documents.pick(found.summary, "path total_lines"),
                "lines": list(map(_line_document, lines)),
                "notes": list(found.summary.notes),
                **documents.covered(found.coverage, arguments.brief),
            }
        )
    else:
        _print_lines(lines)
    _print_remarks(found.summary.notes)
    print_notes(found.coverage, arguments)
    return any(line.origin.session for line in lines)


def _explain_commit(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        found = client.why_commit(arguments.commit, **options(arguments, "no_redact"))
        sessions = list(found)
    commit = found.summary
    if arguments.json:
        documents.print_json(
            {
                "command": "why",
                "commit": commit.hash,
                "subject": commit.subject,
                "authored": commit.authored.ToJsonString(),
                "sessions": list(map(_contributor_document, sessions)),
                "notes": list(commit.notes),
                **documents.covered(found.coverage, arguments.brief),
            }
        )
    else:
        print(f"{paint(commit.hash[:12], YELLOW)}  {paint(clean(commit.subject), BOLD)}")
        for session in sessions:
            _print_contributor(session)
        if not any(session.committed for session in sessions):
            remark("No logged command made this commit." + ("" if sessions else " It holds no logged edit either."))
        if sessions:
            remark(_next_step())
    _print_remarks(commit.notes)
    print_notes(found.coverage, arguments)
    return bool(sessions)


def _line_document(line: AuthoredLine) -> documents.Document:
    return {"line": line.line, **origin_document(line.origin), **documents.pick(line, "uncertain text")}


def _contributor_document(session: Contributor) -> documents.Document:
    return {
        **origin_document(session.origin),
        **documents.pick(session, "committed lines"),
        "evidence": list(session.evidence),
        "files": list(session.files),
    }


def _print_lines(lines: list[AuthoredLine]) -> None:
    """Print the lines, each with the number of its edit, and then those edits."""
    origins: dict[str, Origin] = {line.origin.pointer: line.origin for line in lines if line.origin.pointer}
    labels = {pointer: f"[{number}]" for number, pointer in enumerate(origins, 1)}
    authors = [_author(line, labels) for line in lines]
    author_width = max(map(len, authors), default=0)
    number_width = len(str(lines[-1].line)) if lines else 0
    for line, author in zip(lines, authors, strict=True):
        number = paint(f"{line.line:>{number_width}} │", DIM)
        print(f"{paint(author.ljust(author_width), CYAN)} {number} {clean(line.text.expandtabs(4))}".rstrip())
    for pointer, origin in origins.items():
        print()
        print_origin(origin, f"{labels[pointer]} ")

    written = sum(bool(line.origin.pointer) for line in lines)
    next_step = _next_step() if written else ""
    remark(f"Agents' edits wrote {written:,} of {counted(len(lines), 'line')}. {next_step}".strip())
    if any(line.uncertain for line in lines):
        remark("?: the log does not tell that the edit was applied, or that it changed this very line.")


def _next_step() -> str:
    return f"`{follow_up('open POINTER --around 3')}` shows a call and what was said around it."


def _author(line: AuthoredLine, labels: dict[str, str]) -> str:
    if not line.origin.pointer:
        return ""
    doubt = "?" if line.uncertain else ""
    return clean(f"{labels[line.origin.pointer]} {line.origin.agent}".strip() + doubt)


def _print_contributor(session: Contributor) -> None:
    print()
    print_origin(session.origin)
    if session.committed:
        reasons = ", ".join(_EVIDENCE[each] for each in session.evidence if each in _EVIDENCE)
        print(f"  {paint('made ', GREEN)}  the commit, going by: {reasons}")
    if session.files:
        files = ", ".join(session.files[:_LISTED_FILES])
        if len(session.files) > _LISTED_FILES:
            files += f" and {len(session.files) - _LISTED_FILES} more"
        print(f"  {paint('wrote', GREEN)}  {counted(session.lines, 'line')} of it, in {clean(files)}")


def _print_remarks(notes: Iterable[str]) -> None:
    for note in notes:
        remark(f"note: {note}")
