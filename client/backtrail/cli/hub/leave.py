"""`backtrail hub leave`."""

from argparse import Namespace

from backtrail.cli.arguments import Parser
from backtrail.cli.connection import connect
from backtrail.cli.daemon.arguments import add_action_json
from backtrail.cli.output.documents import pick, print_json
from backtrail.cli.output.terminal import remark
from backtrail.display.text import counted


def add_arguments(parser: Parser) -> None:
    parser.flag("--erase", "first erase all of this machine's sessions on the hub")
    add_action_json(parser)


def run(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        left = client.leave_hub(erase=arguments.erase)
    hub = left.address or "the hub"
    if arguments.json:
        print_json({"command": "hub", "action": "leave", **pick(left, "address machine erased sessions")})
    elif left.erased:
        remark(f"Left {hub}, and erased {counted(left.sessions, 'session')} there.")
    else:
        remark(f"Left {hub}. All that was sent stays there, and a purge here no longer reaches it.")
        remark("To take it back, join again and run `backtrail hub leave --erase`.")
    return True
