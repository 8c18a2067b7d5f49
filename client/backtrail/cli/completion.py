"""`backtrail completion`. The script that it prints is static, so pressing Tab runs no Python."""

import argparse
from argparse import Namespace

import shtab

from backtrail.cli.arguments import build

_PATH_METAVARS = ("FILE", "PATH")


def completion(arguments: Namespace) -> bool:
    parser = build()
    _mark_paths(parser)
    print(shtab.complete(parser, arguments.shell))
    return True


def _mark_paths(parser: argparse.ArgumentParser) -> None:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                _mark_paths(command)
        elif action.metavar in _PATH_METAVARS:
            vars(action)["complete"] = shtab.FILE
