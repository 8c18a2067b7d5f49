"""`backtrail search`."""

from argparse import Namespace

from backtrail.cli.arguments import Parser, add_no_redact, add_period, add_sources, add_speakers
from backtrail.cli.connection import begin_search, options
from backtrail.shared_flags import count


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
    chosen = options(arguments, "regex", "ranked", "words_only", "limit", "context", "count", "echoes", "no_redact")
    query, *more_words = arguments.words
    chosen |= {"words": more_words, "hints": True, "describe_sessions": not arguments.json}
    with begin_search(arguments, query, **chosen) as found:
        from backtrail.cli.output.search_answer import print_answer  # while the daemon searches

        print_answer(found, arguments)
    return found.summary.total_matches > 0
