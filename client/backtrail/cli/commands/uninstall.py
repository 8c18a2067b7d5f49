"""`backtrail uninstall`."""

from argparse import Namespace

from backtrail.cli.arguments import Parser, add_json
from backtrail.cli.commands.install import AGENT_NAMES
from backtrail.cli.connection import connect
from backtrail.cli.output import wiring


def add_arguments(parser: Parser) -> None:
    parser.add_argument("agents", nargs="*", type=str.lower, metavar="AGENT", help=f"{AGENT_NAMES}; else all")
    parser.flag("--dry-run", "show the diff, and write nothing")
    add_json(parser)
    parser.examples("", "codex --dry-run")


def run(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        agents = client.uninstall(arguments.agents, dry_run=arguments.dry_run).agents
    wiring.print_report(
        "uninstall",
        agents,
        arguments,
        if_none="Nothing to take out.",
        if_changed="The history and the memories stay. `backtrail daemon stop` ends the daemon.",
    )
    return not wiring.count_refused(agents)
