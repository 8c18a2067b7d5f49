"""`backtrail search`."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser, add_no_redact, add_period, add_sources, add_speakers
from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.hits import print_hits
from backtrail.cli.output.notes import print_meaning_note, print_notes
from backtrail.cli.output.terminal import remark
from backtrail.display.text import counted
from backtrail.shared_flags import count

if TYPE_CHECKING:
    from backtrail.v1.logs_pb2 import Match, SearchSummary


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "words",
        nargs="+",
        metavar="QUERY",
        help="a word or a quoted phrase, in any letter case; of several, a message must hold all, in any order",
    )
    parser.flag("--regex", "read each QUERY as a Python regex; all must match")
    parser.flag("--ranked", "read all of them as one question, and show the sessions that fit it best")
    parser.flag("--words-only", "with --ranked: go by words alone, even if models are installed")
    parser.add_argument("--limit", type=count, default=50, metavar="N", help="at most N matches (50); 0 for all")
    parser.add_argument("--context", type=count, metavar="N", help="characters on each side (40; ranked, 120)")
    parser.flag("--count", "count the matches past the limit too")
    parser.flag("--echoes", "include agents' own calls to backtrail")
    add_speakers(parser)
    add_no_redact(parser)
    add_sources(parser)
    add_period(parser)
    parser.examples(
        "payment clock",
        "'connection reset' --since 2w",
        "'port \\d+ in use' --regex --agent claude",
        "--ranked 'how did we fix the login loop'",
        "灰度 --role user --project .",
        "-- --force",
    )


def run(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        chosen = options(arguments, "regex", "ranked", "words_only", "limit", "context", "count", "echoes", "no_redact")
        query, *more_words = arguments.words
        found = client.search(query, words=more_words, hints=True, describe_sessions=not arguments.json, **chosen)
        if arguments.json:
            matches = [_match_document(match) for match in found]
            documents.print_json(
                {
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
            )
        else:
            print_hits(found)
            remark(_summary(found.summary, found.coverage.files, arguments.count))
    if found.summary.HasField("hints"):
        from backtrail.cli.output.misses import print_hints

        print_hints(found.summary.hints, arguments)
    print_meaning_note(found.summary.meaning, "messages")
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
