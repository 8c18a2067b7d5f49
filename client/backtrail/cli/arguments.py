"""The command line."""

import argparse
import re
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from backtrail.errors import BacktrailError
from backtrail.shared_flags import add_serve_options, count
from backtrail.version import __version__

KINDS = ("session", "memory", "note", "log")
FORMATS = ("jsonl", "json", "sqlite", "markdown", "binary")
ROLES = ("user", "assistant", "tool", "system", "developer")
PARTS = ("message", "tool_call", "tool_result", "summary", "reasoning", "injected")

_EXAMPLES = """examples:
  backtrail search "login loop"             find it in every agent's history
  backtrail scan --since 3d                 the sessions of the last three days
  backtrail session 3d0250                  read one, by the start of its id
  backtrail now                             what each agent is doing
  backtrail stats --daily --agent codex     messages and tokens by day

Exit codes: 0 found, 1 nothing found, 4 error."""


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        raise BacktrailError(f"{message}\n{self.format_usage().strip()}", "INVALID_ARGUMENT")

    def flag(self, name: str, text: str) -> None:
        self.add_argument(name, action="store_true", help=text)

    def examples(self, *lines: str) -> None:
        self.epilog = "examples:\n" + "\n".join(f"  {self.prog} {line}".rstrip() for line in lines)


def seconds(text: str) -> float:
    if not re.fullmatch(r"\d{1,9}(\.\d*)?|\.\d+", text.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")
    return float(text)


def add_json(parser: Parser) -> None:
    parser.flag("--json", "print JSON")


def add_brief(parser: Parser) -> None:
    parser.flag("--brief", "leave `sources` out of the JSON")


def add_connection(parser: Parser) -> None:
    remote = parser.add_argument_group("another daemon (each flag has a variable, such as BACKTRAIL_ADDRESS)")
    remote.add_argument("--address", metavar="HOST:PORT")
    remote.add_argument("--token", help="other users can see a command line, so prefer the variable or a file")
    remote.add_argument("--token-file", metavar="FILE")
    remote.add_argument("--ca", metavar="FILE", help="the authority that signed the daemon's certificate")
    remote.add_argument("--cert", metavar="FILE", help="a client certificate")
    remote.add_argument("--key", metavar="FILE", help="its key")


def add_no_redact(parser: Parser) -> None:
    parser.flag("--no-redact", "show secrets")


def add_sources(parser: Parser, sessions: bool = True) -> None:
    add_json(parser)
    add_brief(parser)
    add_connection(parser)
    where = parser.add_argument_group("where to look (repeat a flag for several values)")
    where.add_argument(
        "--dir", dest="paths", action="append", metavar="PATH", help="this file or folder instead of the known roots"
    )
    where.add_argument("--source", dest="sources", action="append", metavar="NAME", help="a source that `locate` lists")
    where.add_argument(
        "--agent", dest="agents", action="append", metavar="NAME", type=str.lower, help="claude, codex, opencode, ..."
    )
    where.add_argument("--kind", dest="kinds", action="append", choices=KINDS)
    where.add_argument("--format", dest="formats", action="append", choices=FORMATS)
    where.add_argument(
        "--project", metavar="PATH", help="sessions that ran in this folder, below it, or in its worktrees"
    )
    if sessions:
        where.add_argument(
            "-s", "--session", dest="sessions", action="append", metavar="ID", help="an id, alias or prefix"
        )
        where.add_argument("--tree", action="store_true", help="with all of that session's sub-agents and forks")
        where.add_argument("--file", metavar="PATH", help="sessions that read or edited this file")


def add_period(parser: Parser) -> None:
    when = parser.add_argument_group("when")
    when.add_argument("--since", metavar="TIME", help="2026-03-01, 2026-03-01T09:30, today, yesterday, 90m, '3 days'")
    when.add_argument("--until", metavar="TIME", help="the same; a whole day or month is included")
    when.add_argument("--date", help="the same, for one day or month; a calendar date is as the log wrote it")


def add_speakers(parser: Parser) -> None:
    parser.add_argument("--role", dest="roles", action="append", choices=ROLES)
    parser.add_argument("--part", dest="parts", action="append", choices=PARTS)


def _search(parser: Parser) -> None:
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


def _scan(parser: Parser) -> None:
    parser.add_argument("--limit", type=count, default=0, metavar="N", help="the N newest; 0 for all")
    add_no_redact(parser)
    add_sources(parser)
    add_period(parser)
    parser.examples("--limit 10", "--project . --since 3d", "--dir ~/backup/.claude --json")


def _session(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="an id, an alias, or 6 or more characters of an id")
    parser.add_argument("--limit", type=count, default=0, metavar="N", help="the first N messages; 0 for all")
    parser.flag("--tools", "show tool calls and their output in full")
    parser.add_argument("--export", choices=("md", "html"), help="print a transcript in Markdown or HTML")
    add_speakers(parser)
    add_no_redact(parser)
    add_sources(parser, sessions=False)
    parser.examples("3d0250", "3d0250 --role user", "3d0250 --tools | less", "3d0250 --export html > talk.html")


def _stats(parser: Parser) -> None:
    parser.flag("--daily", "add a bar for each day")
    parser.add_argument(
        "--by", choices=("day", "week", "month", "agent", "model", "project"), help="add a row for each"
    )
    parser.add_argument(
        "--timezone", metavar="ZONE", help="where days begin, such as Asia/Tokyo; else local, and in JSON as logged"
    )
    add_sources(parser)
    add_period(parser)
    parser.examples("--daily --since 2w", "--by model", "--by week --timezone Asia/Tokyo --json")


def _tools(parser: Parser) -> None:
    add_sources(parser)
    add_period(parser)
    parser.examples("", "--project . --since 1w")


def _purge(parser: Parser) -> None:
    parser.add_argument(
        "--before", "--older-than", metavar="TIME", help="sessions last active before a date, or an age such as 90d"
    )
    parser.flag("--archived", "sessions whose log was deleted")
    parser.flag("--dry-run", "list them, and erase nothing")
    add_sources(parser)
    parser.examples("-s 3d0250", "--archived --older-than 90d --dry-run")


def _add_following(parser: Parser, timeout: str) -> None:
    parser.flag("--regex", "read PATTERN as a Python regex")
    parser.add_argument("--timeout", type=seconds, metavar="SECONDS", help=timeout)
    parser.add_argument("--cursor", help="begin at a cursor from `now --json`, `tail --json` or `wait --json`")
    parser.flag("--echoes", "let PATTERN match agents' own calls to backtrail")
    add_speakers(parser)
    add_no_redact(parser)
    add_sources(parser)
    add_period(parser)


def _tail(parser: Parser) -> None:
    parser.add_argument("pattern", nargs="?", default="", metavar="PATTERN", help="only records that hold this text")
    _add_following(parser, "stop after this long")
    parser.examples("--project .", "-s 3d0250 --tree --json", "error --role tool")


def _wait(parser: Parser) -> None:
    parser.add_argument("pattern", nargs="?", default="", metavar="PATTERN", help="text from an assistant or a tool")
    parser.add_argument(
        "--turn-end", dest="turn_ends", action="store_true", help="wait for an agent to finish its turn"
    )
    _add_following(parser, "give up after this long, with exit code 1")
    parser.examples("'all tests pass' --timeout 600", '--turn-end -s 3d0250 --cursor "$cursor"')


def _open(parser: Parser) -> None:
    parser.add_argument("pointer", metavar="POINTER", help="log:<session>#seq=<n>@<hash>, as --json gives it")
    parser.add_argument("--around", type=count, default=0, metavar="N", help="add N messages on each side")
    add_no_redact(parser)
    add_sources(parser, sessions=False)
    parser.examples("'log:3d0250e1#seq=12@9f3c1a7e' --around 2")


def _timeline(parser: Parser) -> None:
    parser.add_argument("--limit", type=count, metavar="N", help="the N last active sessions (20 without a filter)")
    add_no_redact(parser)
    add_sources(parser)
    add_period(parser)
    parser.examples("--since 2d", "--file src/login.py")


def _now(parser: Parser) -> None:
    parser.add_argument("--limit", type=count, default=0, metavar="N", help="the N last active sessions; 0 for all")
    parser.add_argument("--since", metavar="TIME", help="active since this time or age (24h)")
    add_no_redact(parser)
    add_sources(parser)
    parser.examples("", "--project . --since 2h --json")


def _doctor(parser: Parser) -> None:
    parser.flag("--deep", "also verify every block, and compare a sample of files with the store")
    parser.flag("--repair", "first rebuild what can be rebuilt; archived sessions are kept")
    add_sources(parser, sessions=False)
    parser.examples("", "--deep --kind note")


def _locate(parser: Parser) -> None:
    add_json(parser)
    add_brief(parser)
    add_connection(parser)
    parser.examples("", "--json")


def _daemon(parser: Parser) -> None:
    from backtrail.cli.daemon_arguments import add_actions

    add_actions(parser)


def _completion(parser: Parser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))
    parser.examples("fish > ~/.config/fish/completions/backtrail.fish")


def _memory(parser: Parser) -> None:
    from backtrail.cli.memory_arguments import add_commands

    add_commands(parser)


def _nothing(parser: Parser) -> None:
    pass


COMMANDS: dict[str, tuple[str, Callable[[Parser], None], str]] = {
    "search": ("find text in every agent's history, newest first", _search, "search:search"),
    "scan": ("list sessions, newest first", _scan, "scan:scan"),
    "session": ("read one session", _session, "session:session"),
    "stats": ("count sessions, messages, tokens and cost", _stats, "stats:stats"),
    "tools": ("count tool calls", _tools, "stats:tools"),
    "now": ("show what each agent is doing", _now, "activity:now"),
    "timeline": ("show what was asked and done, session by session", _timeline, "activity:timeline"),
    "tail": ("print records as they are written", _tail, "following:tail"),
    "wait": ("wait for an agent to say something, or to finish its turn", _wait, "following:wait"),
    "open": ("show the record that a pointer cites, if it still holds", _open, "citation:open_pointer"),
    "memory": ("keep what is still true, with its evidence", _memory, "memory:run"),
    "doctor": ("check the logs, the watcher and the store", _doctor, "doctor:doctor"),
    "locate": ("list the logs that were found", _locate, "locate:locate"),
    "purge": ("erase sessions from backtrail's store for good", _purge, "scan:purge"),
    "daemon": ("start, stop or install the daemon, or ask whether it runs", _daemon, "daemon:control"),
    "serve": ("run the daemon in the foreground", add_serve_options, "daemon:serve"),
    "mcp": ("serve history and memory to an agent, as MCP tools over stdio", add_connection, "mcp:serve"),
    "completion": ("print a completion script for a shell", _completion, "completion:completion"),
    "version": ("print the version", _nothing, "daemon:version"),
}


def build(only: str | None = None) -> Parser:
    """With `only`, the other commands are left out, which is quicker."""
    parser = Parser(
        prog="backtrail", description="Search the history of every coding agent on this machine.", epilog=_EXAMPLES
    )
    parser.add_argument("--version", action="version", version=f"backtrail {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True, prog="backtrail")
    for name, (summary, add_arguments, handler) in COMMANDS.items():
        if only in (None, name):
            command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
            command.set_defaults(handler=handler)
            add_arguments(command)
    return parser


def parse(argv: list[str]) -> argparse.Namespace:
    if not argv:
        build().print_help(sys.stderr)
        raise BacktrailError("name a command", "INVALID_ARGUMENT")
    return build(argv[0] if argv[0] in COMMANDS else None).parse_args(argv)
