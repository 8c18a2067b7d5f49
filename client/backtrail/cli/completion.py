"""`backtrail completion`. The script that it prints is static, so pressing Tab runs no Python.

It describes the whole parser, which is built from `commands`, so it stands outside that package.
"""

import argparse
from argparse import Namespace
from collections.abc import Iterator

import shtab

from backtrail.cli.arguments import Parser
from backtrail.cli.parser import build

_PATH_METAVARS = ("FILE", "PATH")


def add_arguments(parser: Parser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))
    parser.examples("fish > ~/.config/fish/completions/backtrail.fish")


def run(arguments: Namespace) -> bool:
    parser = build()
    for action in _all_arguments(parser):
        if action.metavar in _PATH_METAVARS:
            vars(action)["complete"] = shtab.FILE
        if arguments.shell == "zsh":
            _suit_zsh(action)
    print(shtab.complete(parser, arguments.shell))
    return True


def _all_arguments(parser: Parser) -> Iterator[argparse.Action]:
    """Yield the arguments of the parser and of every command below it, which loads them all."""
    parser.load()
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from _all_arguments(command)
        else:
            yield action


def _suit_zsh(action: argparse.Action) -> None:
    if isinstance(action.metavar, str):  # zsh would run what follows a bare colon, as in HOST:PORT
        action.help = action.help or action.metavar
        action.metavar = action.metavar.replace(":", r"\:")
    if not action.option_strings and not action.choices:  # without a list of values, zsh only lists the flags
        vars(action).setdefault("complete", {"zsh": "()"})
