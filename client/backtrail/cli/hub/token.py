"""`backtrail hub token`."""

from __future__ import annotations

import time
from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser
from backtrail.cli.daemon.arguments import add_action_json
from backtrail.cli.output.documents import Document, print_json
from backtrail.cli.output.terminal import complain

if TYPE_CHECKING:
    from google.protobuf.timestamp_pb2 import Timestamp

    from backtrail.v1.hub_pb2 import TokenGrant


def add_arguments(parser: Parser) -> None:
    parser.examples("add ann-laptop > ann.token", "add orchestrator --read all", "list", "revoke ann-laptop")
    choices = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    adding = choices.add_parser("add", help="make a token for a machine, and print it once")
    adding.add_argument("machine", metavar="NAME", help="what the hub will call the machine")
    adding.add_argument("--read", choices=("own", "all"), default="own", help="whose sessions it may read (own)")
    adding.set_defaults(run=_add)
    listing = choices.add_parser("list", help="list the machines that have a token")
    listing.set_defaults(run=_list)
    revoking = choices.add_parser("revoke", help="delete a machine's token; its sessions stay")
    revoking.add_argument("machine", metavar="NAME")
    revoking.set_defaults(run=_revoke)
    for each in (parser, adding, listing, revoking):
        add_action_json(each)


def _add(arguments: Namespace) -> bool:
    from backtrail.hub_tokens import hub_tokens

    with hub_tokens() as tokens:
        token = tokens.add(arguments.machine, reads_all=arguments.read == "all")
    if arguments.json:
        print_json({"machine": arguments.machine, "read": arguments.read, "token": token})
        return True
    print(token, flush=True)
    whose = "every machine's sessions" if arguments.read == "all" else "only its own sessions"
    complain(f"The token of {arguments.machine} is shown only this once. It reads {whose}.")
    complain("Put it in a file on that machine, and run there: backtrail hub join ADDRESS --token-file FILE")
    return True


def _list(arguments: Namespace) -> bool:
    from backtrail.hub_tokens import hub_tokens

    with hub_tokens() as tokens:
        grants = tokens.grants()
    if arguments.json:
        print_json({"tokens": [_document(grant) for grant in grants]})
    elif grants:
        width = max(len(grant.machine) for grant in grants)
        for grant in grants:
            contact = (
                f"last contact {_local(grant.last_contact)}" if grant.HasField("last_contact") else "no contact yet"
            )
            print(f"{grant.machine:{width}}  reads {_reach(grant)}  made {_local(grant.created)}  {contact}")
    else:
        complain("No machine has a token. Make one with: backtrail hub token add NAME")
    return bool(grants)


def _revoke(arguments: Namespace) -> bool:
    from backtrail.hub_tokens import hub_tokens

    with hub_tokens() as tokens:
        tokens.revoke(arguments.machine)
    if arguments.json:
        print_json({"machine": arguments.machine, "revoked": True})
    else:
        print(f"Revoked the token of {arguments.machine}. Its sessions stay on the hub.")
    return True


def _document(grant: TokenGrant) -> Document:
    return {
        "machine": grant.machine,
        "read": _reach(grant),
        "created": grant.created.ToJsonString(),
        "last_contact": grant.last_contact.ToJsonString() if grant.HasField("last_contact") else None,
    }


def _reach(grant: TokenGrant) -> str:
    return "all" if grant.reads_all else "own"


def _local(stamp: Timestamp) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(stamp.seconds))
