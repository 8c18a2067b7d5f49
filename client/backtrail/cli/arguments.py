"""What a command declares its arguments with: the parser, and the flags that several commands take."""

import argparse
import re
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple, NoReturn

from backtrail.errors import BacktrailError

KINDS = ("session", "memory", "note", "log")
FORMATS = ("jsonl", "json", "sqlite", "markdown", "binary")
ROLES = ("user", "assistant", "tool", "system", "developer")
PARTS = ("message", "tool_call", "tool_result", "summary", "reasoning", "injected")

# argparse makes a formatter to check each argument. One without a width imports shutil, to ask the terminal.
_UNFITTED_FORMATTER = partial(argparse.RawDescriptionHelpFormatter, width=80)


class Parser(argparse.ArgumentParser):
    """A parser that raises BacktrailError, and imports its command's module only when that command is chosen."""

    def __init__(self, module: str = "", **options: Any) -> None:
        super().__init__(formatter_class=_UNFITTED_FORMATTER, **options)
        self._module_to_load = module

    def load(self) -> None:
        """Import the command's module and let it declare its arguments, once."""
        if not self._module_to_load:
            return
        module = import_module(self._module_to_load)
        self._module_to_load = ""
        module.add_arguments(self)
        if hasattr(module, "run"):
            self.set_defaults(run=module.run)

    def parse_known_args(self, *args: Any, **options: Any) -> Any:
        self.load()
        arguments, rest = super().parse_known_args(*args, **options)
        # argparse ends a list of words at the first flag, and `search a --json b` should take both.
        if isinstance(getattr(arguments, "words", None), list):
            while rest and not rest[0].startswith("-"):
                arguments.words.append(rest.pop(0))
        return arguments, rest

    def format_usage(self) -> str:
        self.formatter_class = argparse.RawDescriptionHelpFormatter
        return super().format_usage()

    def format_help(self) -> str:
        self.formatter_class = argparse.RawDescriptionHelpFormatter
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        raise BacktrailError(f"{message}\n{self.format_usage().strip()}", "INVALID_ARGUMENT")

    def flag(self, name: str, text: str) -> None:
        self.add_argument(name, action="store_true", help=text)

    def examples(self, *lines: str) -> None:
        self.epilog = "examples:\n" + "\n".join(f"  {self.prog} {line}".rstrip() for line in lines)


class Command(NamedTuple):
    """A line in a table of commands."""

    name: str
    summary: str
    module: str
    """Below `backtrail.cli`."""

    def add_to(self, choices: "argparse._SubParsersAction[Parser]", allow_abbrev: bool = True) -> None:
        choices.add_parser(
            self.name,
            help=self.summary,
            description=f"{self.summary[0].upper()}{self.summary[1:]}.",
            allow_abbrev=allow_abbrev,
            module=f"backtrail.cli.{self.module}",
        )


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


def add_hub(parser: Parser) -> None:
    parser.flag("--hub", "ask the hub that this machine has joined, or the one at --address")


def add_no_redact(parser: Parser) -> None:
    parser.flag("--no-redact", "show secrets")


def add_sources(parser: Parser, sessions: bool = True) -> None:
    add_json(parser)
    add_brief(parser)
    add_hub(parser)
    add_connection(parser)
    where = parser.add_argument_group("where to look (repeat a flag for several values)")
    where.add_argument(
        "--dir", dest="paths", action="append", metavar="PATH", help="this file or folder instead of the known roots"
    )
    where.add_argument("--source", dest="sources", action="append", metavar="NAME", help="a source that `locate` lists")
    where.add_argument(
        "--agent", dest="agents", action="append", metavar="NAME", type=str.lower, help="claude, codex, opencode, ..."
    )
    where.add_argument("--machine", dest="machines", action="append", metavar="NAME", help="with --hub")
    where.add_argument("--kind", dest="kinds", action="append", choices=KINDS)
    where.add_argument("--format", dest="formats", action="append", choices=FORMATS)
    where.add_argument(
        "--project", metavar="PATH", help="sessions that ran in or below this folder, in any of its checkouts"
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
