"""The arguments that memory commands share."""

import argparse
from argparse import Namespace
from typing import Any

from backtrail.cli.arguments import Parser, add_connection, add_json, add_no_redact
from backtrail.cli.output.documents import pick


def whole_number(text: str) -> int:
    """Read an id or a revision. `#7`, as recall prints it, will do. The daemon checks the range."""
    try:
        return int(text.removeprefix("#"))
    except ValueError:
        raise argparse.ArgumentTypeError("it must be a whole number") from None


def _tags(text: str) -> list[str]:
    return text.replace("，", ",").split(",")


def add_access(parser: Parser) -> None:
    parser.flag("--all-scopes", "reach the memories of every project")
    add_no_redact(parser)


def add_id(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", type=whole_number)
    add_access(parser)


def add_expectation(parser: Parser) -> None:
    parser.add_argument("--expected-revision", type=whole_number, metavar="N", help="only if it is at this revision")


def add_target(parser: Parser) -> None:
    add_id(parser)
    add_expectation(parser)


def add_tags(parser: Parser, text: str) -> None:
    parser.add_argument("--tags", "--tag", type=_tags, action="extend", metavar="A,B", help=text)


def allow_all_scopes(parser: Parser) -> None:
    parser.flag("--all-scopes", "has no effect: this command always covers every scope")


def add_common(parser: Parser) -> None:
    """Add the flags that every memory command ends with."""
    add_json(parser)
    add_connection(parser)


def client_options(arguments: Namespace, names: str = "") -> Any:
    """Return the access flags and the named ones, which spaces separate, as a client's keyword arguments."""
    return pick(arguments, f"all_scopes no_redact {names}")
