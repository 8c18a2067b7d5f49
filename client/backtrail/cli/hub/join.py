"""`backtrail hub join`."""

from argparse import Namespace

from backtrail.cli.arguments import PARTS, Parser
from backtrail.cli.connection import connect
from backtrail.cli.daemon.arguments import add_action_json
from backtrail.cli.hub.report import status_document, what_is_sent
from backtrail.cli.output import documents
from backtrail.cli.output.sessions import print_sessions
from backtrail.cli.output.terminal import remark
from backtrail.display.text import counted
from backtrail.errors import BacktrailError


def add_arguments(parser: Parser) -> None:
    # `connect` takes `address`, `ca` and their like for the daemon's, so the hub's have other names.
    parser.add_argument("hub_address", metavar="HOST:PORT")
    parser.add_argument("--token-file", dest="hub_token_file", metavar="FILE", help="as `hub token add` printed it")
    parser.add_argument("--ca", dest="hub_ca", metavar="FILE", help="the authority that signed the hub's certificate")
    parser.add_argument("--cert", dest="hub_cert", metavar="FILE", help="a client certificate")
    parser.add_argument("--key", dest="hub_key", metavar="FILE", help="its key")
    parser.flag("--dry-run", "list the sessions that would be sent, and make no connection")
    add_action_json(parser)
    limits = parser.add_argument_group("what to send (repeat a flag for several values; joining again replaces them)")
    limits.add_argument(
        "--project", dest="projects", action="append", metavar="PATH", help="sessions that ran in or below this folder"
    )
    limits.add_argument("--agent", dest="agents", action="append", metavar="NAME", type=str.lower)
    limits.add_argument("--part", dest="parts", action="append", choices=PARTS, help="the others go without text")
    parser.examples("hub.example.com:7421 --token-file ann.token", "hub.example.com:7421 --project ~/shop --dry-run")


def run(arguments: Namespace) -> bool:
    if not arguments.hub_token_file and not arguments.dry_run:
        raise BacktrailError(
            "joining needs --token-file; `backtrail hub token add` on the hub makes the token", "INVALID_ARGUMENT"
        )
    with connect(arguments) as client:
        joining = client.join_hub(
            arguments.hub_address,
            token_file=arguments.hub_token_file,
            ca=arguments.hub_ca,
            cert=arguments.hub_cert,
            key=arguments.hub_key,
            projects=arguments.projects,
            agents=arguments.agents,
            parts=arguments.parts,
            dry_run=arguments.dry_run,
        )
        sessions = list(joining)
    status = joining.summary
    if arguments.json:
        document = {**status_document("join", status), "dry_run": arguments.dry_run}
        if arguments.dry_run:
            document["rows"] = list(map(documents.session, sessions))
        documents.print_json(document)
    elif arguments.dry_run:
        print_sessions(sessions)
        remark(f"Would send {what_is_sent(status.limits)}, masked: {counted(len(sessions), 'session')} so far.")
    else:
        remark(f"Joined {status.address} as {status.machine}. The daemon sends {what_is_sent(status.limits)}, masked.")
        remark("`backtrail hub push` waits until the hub has them.")
    return bool(sessions) or not arguments.dry_run
