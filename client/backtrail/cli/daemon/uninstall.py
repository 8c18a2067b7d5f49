"""`backtrail daemon uninstall`. It only removes files, and leaves the service manager to the user."""

import os
from argparse import Namespace

from backtrail.cli.arguments import Parser
from backtrail.cli.daemon.arguments import add_action_json, add_manager
from backtrail.cli.daemon.managers import chosen_manager
from backtrail.cli.output.documents import print_json


def add_arguments(parser: Parser) -> None:
    add_action_json(parser)
    add_manager(parser)


def run(arguments: Namespace) -> bool:
    manager = chosen_manager(arguments)
    was_there = os.path.lexists(manager.path)
    for path in (manager.path, *manager.leftovers):
        path.unlink(missing_ok=True)
    if arguments.json:
        facts = {"removed": was_there, "disable": manager.disable}
        print_json({"manager": manager.name, "path": str(manager.path), **facts})
    elif was_there:
        print(f"Removed {manager.path}\nTo stop it if it runs:\n  {manager.disable}")
    else:
        print(f"There is no {manager.path}")
    return was_there
