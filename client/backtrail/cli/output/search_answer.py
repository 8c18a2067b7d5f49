"""A search's whole answer: its matches, its summary, and the notes after them."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.output import documents
from backtrail.cli.output.hits import print_hits
from backtrail.cli.output.notes import print_meaning_note, print_notes
from backtrail.cli.output.terminal import remark
from backtrail.display.text import counted

if TYPE_CHECKING:
    from backtrail.results import Results
    from backtrail.v1.logs_pb2 import Match, SearchSummary


def print_answer(found: Results[Match, SearchSummary], arguments: Namespace) -> None:
    if arguments.json:
        documents.print_json(_document(found, arguments))
    else:
        print_hits(found)
        remark(_summary(found.summary, found.coverage.files, arguments.count))
    if found.summary.HasField("hints"):
        from backtrail.cli.output.misses import print_hints

        print_hints(found.summary.hints, arguments)
    print_meaning_note(found.summary.meaning, "messages")
    print_notes(found.coverage, arguments)


def _document(found: Results[Match, SearchSummary], arguments: Namespace) -> documents.Document:
    matches = [_match_document(match) for match in found]
    return {
        "command": "search",
        **documents.TOOL,
        "query": " ".join(arguments.words),
        "words": arguments.words,
        "regex": arguments.regex,
        "ranked": arguments.ranked,
        **documents.pick(found.summary, "total_matches sessions_hit truncated"),
        **documents.meaning(found.summary),
        "matches": matches,
        **documents.covered(found.coverage, arguments.brief),
    }


def _match_document(match: Match) -> documents.Document:
    document = documents.record(match.record)
    document["match"] = match.match
    if match.score:
        document["score"] = round(match.score, 4)
    return document


def _summary(summary: SearchSummary, files: int, is_count: bool) -> str:
    if not summary.total_matches:
        return f"No matches in {counted(files, 'file')}."
    found = f"{counted(summary.total_matches, 'match', 'matches')} in {counted(summary.sessions_hit, 'session')}"
    if not summary.truncated:
        return f"{found}."
    if is_count:
        return f"{found}; --limit 0 shows all."
    return f"{found}, and there are more; --limit 0 shows all."
