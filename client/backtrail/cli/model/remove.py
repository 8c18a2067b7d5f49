"""`backtrail model remove`."""

from argparse import Namespace

from backtrail.cli.arguments import Parser, add_connection
from backtrail.cli.connection import connect
from backtrail.cli.daemon.arguments import add_action_json
from backtrail.cli.model.report import report
from backtrail.display.text import clean, short_path


def add_arguments(parser: Parser) -> None:
    add_action_json(parser)
    add_connection(parser)


def run(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        status = client.remove_models()
    if arguments.json:
        report(status, arguments)
    else:
        print(f"No models are left in {clean(short_path(status.folder))}, and no vectors. Searches go by words.")
    return True
