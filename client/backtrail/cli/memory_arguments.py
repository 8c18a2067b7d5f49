"""The command line of `backtrail memory`."""

import argparse
from collections.abc import Callable

from backtrail.cli.arguments import Parser, add_connection, add_json, add_no_redact, count

_EXIT_CODES = "Exit codes: 0 done; 1 nothing found, a near-duplicate or a revision conflict; 4 error."


def _number(text: str) -> int:
    """An id as recall prints it will do. The daemon checks the range."""
    try:
        return int(text.removeprefix("#"))
    except ValueError:
        raise argparse.ArgumentTypeError("it must be a whole number") from None


def _tags(text: str) -> list[str]:
    return text.replace("，", ",").split(",")


def _revisions(text: str) -> dict[int, int]:
    pairs = [pair.split(":") for pair in text.split(",")]
    revisions = {_number(pair[0]): _number(pair[1]) for pair in pairs if len(pair) == 2}
    if len(revisions) < len(pairs):
        raise argparse.ArgumentTypeError("write ID:REVISION,ID:REVISION and name each id once")
    return revisions


def _add_access(parser: Parser) -> None:
    parser.flag("--all-scopes", "reach the memories of every project")
    add_no_redact(parser)


def _add_id(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", type=_number)
    _add_access(parser)


def _add_expectation(parser: Parser) -> None:
    parser.add_argument("--expected-revision", type=_number, metavar="N", help="only if it is at this revision")


def _add_target(parser: Parser) -> None:
    _add_id(parser)
    _add_expectation(parser)


def _add_tags(parser: Parser, text: str) -> None:
    parser.add_argument("--tags", "--tag", type=_tags, action="extend", metavar="A,B", help=text)


def _write(parser: Parser) -> None:
    parser.add_argument("text", metavar="TEXT")
    _add_tags(parser, "labels to list it by")
    parser.add_argument("--pin", dest="pinned", action="store_true", help="put it first in recall")
    parser.flag("--force", "store it even beside a near-duplicate")
    parser.add_argument("--evidence", action="append", metavar="POINTER", help="a record that shows it; repeatable")
    parser.add_argument("--global", dest="global_scope", action="store_true", help="for every project")
    parser.flag("--summary", "it is a digest of the logs that it cites")
    _add_access(parser)
    parser.examples("'Run migrations before the deploy' --tags release --evidence 'log:3d0250#seq=12@9f2c41d7'")


def _search(parser: Parser) -> None:
    parser.add_argument("query", metavar="QUERY", help="words, any of which may match")
    parser.add_argument("--limit", type=count, metavar="N", help="at most N memories (10, and never over 50)")
    _add_access(parser)


def _list(parser: Parser) -> None:
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--scope", metavar="NAME", help="only this scope: project, global, or its name")
    where.add_argument("--global", dest="scope", action="store_const", const="global", help="only global memories")
    _add_tags(parser, "only memories with all of these")
    parser.flag("--stale", "only those that have not been confirmed for too long")
    parser.flag("--pinned", "only pinned memories")
    parser.flag("--include-void", "withdrawn memories too")
    parser.add_argument("--limit", type=count, metavar="N", help="the first N; 0 for all")
    _add_access(parser)


def _update(parser: Parser) -> None:
    parser.add_argument("--text", help="the new text")
    _add_tags(parser, "tags in place of the old; '' for none")
    pin, evidence = parser.add_mutually_exclusive_group(), parser.add_mutually_exclusive_group()
    pin.add_argument("--pin", dest="pinned", action="store_const", const=True)
    pin.add_argument("--unpin", "--no-pin", dest="pinned", action="store_const", const=False)
    evidence.add_argument("--evidence", action="append", metavar="POINTER", help="in place of the old; repeatable")
    evidence.add_argument("--no-evidence", dest="evidence", action="store_const", const=[], help="drop its evidence")
    _add_target(parser)
    parser.examples("7 --text 'Deploys are on Tuesdays' --expected-revision 2")


def _confirm(parser: Parser) -> None:
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("id", metavar="ID", type=_number, nargs="?")
    which.add_argument("--all", action="store_true", help="this project's memories and the global ones")
    _add_expectation(parser)
    _add_access(parser)


def _merge(parser: Parser) -> None:
    parser.add_argument("id", metavar="TARGET", type=_number, help="the memory that stays")
    parser.add_argument("source_ids", metavar="SOURCE", type=_number, nargs="+", help="memories to void")
    parser.add_argument("--text", help="a new text for the target")
    _add_expectation(parser)
    parser.add_argument("--expected-source-revisions", type=_revisions, metavar="ID:N,...", help="one for each source")
    _add_access(parser)
    parser.examples("7 9 12 --expected-revision 2 --expected-source-revisions 9:1,12:4")


def _revert(parser: Parser) -> None:
    _add_target(parser)
    parser.add_argument("revision", metavar="REVISION", type=_number)


def _recall(parser: Parser) -> None:
    parser.add_argument("--max-chars", type=count, metavar="N", help="the most characters of the block (2000)")
    parser.add_argument("--max-tokens", type=count, metavar="N", help="the most tokens of the block")
    parser.add_argument("--tokenizer", metavar="FILE", help="a tokenizer.json to count them with")
    _add_access(parser)


def _export(parser: Parser) -> None:
    parser.add_argument("--as", dest="style", choices=("backtrail", "dsh-ltm"), default="backtrail")
    parser.add_argument("--out", metavar="FILE", help="a new file to write, instead of printing")
    _allow_all_scopes(parser)


def _import(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE", help="an export, an ltm.db or a dsh-memory database; - for stdin")
    parser.flag("--renumber", "give new ids where they are taken, instead of importing nothing")
    _allow_all_scopes(parser)


def _allow_all_scopes(parser: Parser) -> None:
    parser.flag("--all-scopes", "has no effect: this command always covers every scope")


def _doctor(parser: Parser) -> None:
    parser.add_argument("--scan-limit", type=count, metavar="N", help="compare N memories, open N pointers (2000)")
    _add_access(parser)


_COMMANDS: dict[str, tuple[str, Callable[[Parser], None], str]] = {
    "write": ("store a memory, unless there is a near-duplicate", _write, "write"),
    "search": ("find memories by their words", _search, "search"),
    "list": ("list memories, the pinned first", _list, "list_memories"),
    "show": ("show a memory, and quote its evidence", _add_id, "show"),
    "update": ("change a memory's text, tags, pin or evidence", _update, "update"),
    "confirm": ("say that a memory still holds", _confirm, "confirm"),
    "merge": ("unite memories in one, and void the others", _merge, "merge"),
    "void": ("withdraw a memory, but keep it and its history", _add_target, "void"),
    "forget": ("erase a memory and its history for good", _add_target, "forget"),
    "history": ("list a memory's revisions", _add_id, "history"),
    "revert": ("bring back an earlier revision", _revert, "revert"),
    "recall": ("print a block of memories for a prompt", _recall, "recall"),
    "export": ("write out every scope's memories, unmasked", _export, "export"),
    "import": ("add the memories of a file", _import, "import_file"),
    "doctor": ("report what needs attention, without any text", _doctor, "doctor"),
}


def add_commands(parser: Parser) -> None:
    parser.epilog = _EXIT_CODES
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True, dest="operation")
    for name, (summary, add_arguments, function) in _COMMANDS.items():
        # With abbreviations, `--all` would mean `--all-scopes` to every command but one.
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=description, allow_abbrev=False)
        command.set_defaults(function=function)
        add_arguments(command)
        add_json(command)
        add_connection(command)
