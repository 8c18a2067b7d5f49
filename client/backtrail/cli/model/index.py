"""`backtrail model index`."""

from argparse import Namespace

from backtrail.cli.arguments import Parser, add_connection
from backtrail.cli.connection import connect
from backtrail.cli.daemon.arguments import add_action_json
from backtrail.cli.model.report import follow, report


def add_arguments(parser: Parser) -> None:
    add_action_json(parser)
    add_connection(parser)


def run(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        status = follow(client.build_vectors(fresh=True))
    report(status, arguments)
    return True
