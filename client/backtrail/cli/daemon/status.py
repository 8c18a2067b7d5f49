"""`backtrail daemon status`."""

from argparse import Namespace

from backtrail import daemon, home
from backtrail.cli.arguments import Parser
from backtrail.cli.daemon.arguments import add_action_json
from backtrail.cli.daemon.report import report


def add_arguments(parser: Parser) -> None:
    add_action_json(parser)


def run(arguments: Namespace) -> bool:
    running = daemon.find(home.data_dir())
    report(running, arguments)
    return bool(running)
