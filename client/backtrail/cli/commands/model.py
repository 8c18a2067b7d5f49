"""`backtrail model`: the table of its actions."""

from backtrail.cli.arguments import Command, Parser, add_json

ACTIONS = (
    Command("install", "download the models, or install them from a folder", "model.install"),
    Command("status", "say whether they can be used, and how far the vectors are", "model.status"),
    Command("index", "wait until the vectors are complete", "model.index"),
    Command("remove", "delete the models and the vectors", "model.remove"),
)


def add_arguments(parser: Parser) -> None:
    add_json(parser)
    parser.examples("install", "install --from /media/usb/models", "index", "status --json")
    choices = parser.add_subparsers(title="actions", metavar="ACTION", required=True, dest="action")
    for action in ACTIONS:
        action.add_to(choices)
