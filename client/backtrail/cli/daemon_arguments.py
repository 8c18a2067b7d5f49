"""The command line of `backtrail daemon`."""

import argparse

from backtrail.cli.arguments import Parser, add_json, add_serve_options

_ACTIONS = {
    "start": ("start the daemon, unless it runs", "daemon:control"),
    "stop": ("stop the daemon", "daemon:control"),
    "status": ("say whether it runs, and where", "daemon:control"),
    "install": ("write a systemd user unit or a launchd plist that runs it", "service:install"),
    "uninstall": ("remove that file", "service:uninstall"),
}


def add_actions(parser: Parser) -> None:
    add_json(parser)
    parser.examples("status --json", "stop", "install --metrics 9464")
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True, dest="action")
    for name, (summary, handler) in _ACTIONS.items():
        action = actions.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        action.set_defaults(handler=handler)
        # A default would undo a --json that stands before the action.
        action.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print JSON")
        if handler.startswith("service:"):
            _add_manager(action)
        if name == "install":
            add_serve_options(action)


def _add_manager(parser: Parser) -> None:
    managers = parser.add_mutually_exclusive_group()
    for name, system in (("systemd", "Linux"), ("launchd", "macOS")):
        managers.add_argument(
            f"--{name}", dest="manager", action="store_const", const=name, help=f"the default on {system}"
        )
