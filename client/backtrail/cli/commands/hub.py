"""`backtrail hub`: the table of its actions."""

from backtrail.cli.arguments import Command, Parser, add_json

ACTIONS = (
    Command("join", "have this machine push its sessions to a hub, masked", "hub.join"),
    Command("push", "wait until the hub has all that is in the logs", "hub.push"),
    Command("status", "say how this machine stands with its hub", "hub.status"),
    Command("leave", "stop pushing", "hub.leave"),
    Command("serve", "run a hub in the foreground", "hub.serve"),
    Command("token", "add, list or revoke the tokens of a hub's machines", "hub.token"),
)


def add_arguments(parser: Parser) -> None:
    add_json(parser)
    parser.examples(
        "serve --listen 127.0.0.1:7421",
        "token add ann-laptop --read all > ann.token",
        "join hub.example.com:7421 --token-file ann.token",
    )
    choices = parser.add_subparsers(title="actions", metavar="ACTION", required=True, dest="action")
    for action in ACTIONS:
        action.add_to(choices)
