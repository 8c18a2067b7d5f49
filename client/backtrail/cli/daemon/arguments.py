"""The arguments that the actions of `backtrail daemon` share."""

import argparse

from backtrail.cli.arguments import Parser


def add_action_json(parser: Parser) -> None:
    # A default would undo a --json that stands before the action.
    parser.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print JSON")


def add_manager(parser: Parser) -> None:
    managers = parser.add_mutually_exclusive_group()
    for name, system in (("systemd", "Linux"), ("launchd", "macOS"), ("startup", "Windows")):
        managers.add_argument(
            f"--{name}", dest="manager", action="store_const", const=name, help=f"the default on {system}"
        )
