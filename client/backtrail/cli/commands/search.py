"""`backtrail search`."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser, add_no_redact, add_period, add_sources, add_speakers
from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.hits import print_hits
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.terminal import counted, remark
from backtrail.shared_flags import count

if TYPE_CHECKING:
    from backtrail.v1.logs_pb2 import Match, SearchSummary


def add_arguments(parser: Parser) -> None:
    parser.add_argument("query", metavar="QUERY", help="text to find, in any letter case")
    parser.flag("--regex", "read QUERY as a Python regex")
    parser.flag("--ranked", "read QUERY as a question, and show the sessions that fit it best")
    parser.add_argument("--limit", type=count, default=50, metavar="N", help="at most N matches (50); 0 for all")
    parser.add_argument("--context", type=count, metavar="N", help="characters on each side (40; ranked, 120)")
    parser.flag("--count", "count the matches past the limit too")
    parser.flag("--echoes", "include agents' own calls to backtrail")
    add_speakers(parser)
    add_no_redact(parser)
    add_sources(parser)
    add_period(parser)
    parser.examples(
        "ECONNRESET --since 2w",
        "'port \\d+ in use' --regex --agent claude",
        "--ranked 'how did we fix the login loop'",
        "灰度 --role user --project .",
        "-- --force",
    )


def run(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        chosen = options(arguments, "regex", "ranked", "limit", "context", "count", "echoes", "no_redact")
        found = client.search(arguments.query, describe_sessions=not arguments.json, **chosen)
        if arguments.json:
            matches = [_match_document(match) for match in found]
            documents.print_json(
                {
                    "command": "search",
                    **documents.TOOL,
                    "query": arguments.query,
                    "regex": arguments.regex,
                    "ranked": arguments.ranked,
                    **documents.pick(found.summary, "total_matches sessions_hit truncated"),
                    "matches": matches,
                    **documents.covered(found.coverage, arguments.brief),
                }
            )
        else:
            print_hits(found)
            remark(_summary(found.summary, found.coverage.files, arguments.count))
    print_notes(found.coverage, arguments)
    return found.summary.total_matches > 0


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
