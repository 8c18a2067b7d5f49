"""`backtrail daemon`: the table of its actions."""

from backtrail.cli.arguments import Command, Parser, add_json

ACTIONS = (
    Command("start", "start the daemon, unless it runs", "daemon.start"),
    Command("stop", "stop the daemon", "daemon.stop"),
    Command("status", "say whether it runs, and where", "daemon.status"),
    Command("install", "write the file that starts it at login", "daemon.install"),
    Command("uninstall", "remove that file", "daemon.uninstall"),
)


def add_arguments(parser: Parser) -> None:
    add_json(parser)
    parser.examples("status --json", "stop", "install --metrics 9464")
    choices = parser.add_subparsers(title="actions", metavar="ACTION", required=True, dest="action")
    for action in ACTIONS:
        action.add_to(choices)
