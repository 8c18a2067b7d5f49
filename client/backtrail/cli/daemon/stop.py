"""`backtrail daemon stop`."""

from argparse import Namespace

from backtrail import daemon, home
from backtrail.cli.arguments import Parser
from backtrail.cli.daemon.arguments import add_action_json
from backtrail.cli.daemon.report import report


def add_arguments(parser: Parser) -> None:
    add_action_json(parser)


def run(arguments: Namespace) -> bool:
    folder = home.data_dir()
    stopped = daemon.stop(folder)
    successor = daemon.find(folder)
    if stopped:
        report(successor, arguments, if_none=f"Stopped the daemon (pid {stopped.pid}).")
    else:
        report(successor, arguments)
    return True
