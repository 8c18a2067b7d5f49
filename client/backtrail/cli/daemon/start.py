"""`backtrail daemon start`."""

from argparse import Namespace

from backtrail import daemon, home
from backtrail.cli.arguments import Parser
from backtrail.cli.daemon.arguments import add_action_json
from backtrail.cli.daemon.report import report
from backtrail.cli.daemon.serve_flags import serve_flags
from backtrail.shared_flags import add_serve_options


def add_arguments(parser: Parser) -> None:
    add_action_json(parser)
    add_serve_options(parser)


def run(arguments: Namespace) -> bool:
    folder = home.data_dir()
    flags = serve_flags(arguments)
    if flags or arguments.replace:
        running = daemon.start_with(folder, flags, arguments.replace)
    else:
        running = daemon.ensure(folder)
    report(running, arguments)
    return True
