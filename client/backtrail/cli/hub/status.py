"""`backtrail hub status`."""

from argparse import Namespace

from backtrail.cli.arguments import Parser
from backtrail.cli.connection import connect
from backtrail.cli.daemon.arguments import add_action_json
from backtrail.cli.hub.report import print_status, status_document
from backtrail.cli.output.documents import print_json
from backtrail.cli.output.terminal import remark


def add_arguments(parser: Parser) -> None:
    add_action_json(parser)


def run(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        status = client.hub_status()
    is_joined = status.state != "not_joined"
    if arguments.json:
        print_json(status_document("status", status))
    elif is_joined:
        print_status(status)
    else:
        remark(status.problem or "This machine has joined no hub, and sends nothing.")
    return is_joined and not status.problem
