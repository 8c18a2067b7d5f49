"""`backtrail hub serve`."""

import os
import sys
from argparse import Namespace
from typing import NoReturn

from backtrail import hub_process
from backtrail.cli.arguments import Parser
from backtrail.shared_flags import add_hub_options


def add_arguments(parser: Parser) -> None:
    add_hub_options(parser)
    parser.examples("--listen 127.0.0.1:7421", "--listen 0.0.0.0:7421 --tls-cert hub.pem --tls-key hub.key")
    parser.epilog = f"It stores in SQLite, or in the cluster that BACKTRAIL_OPENSEARCH names.\n\n{parser.epilog}"


def run(arguments: Namespace) -> NoReturn:
    flags = sys.argv[2:]
    flags.remove("serve")
    os.execv(hub_process.COMMAND[0], (*hub_process.COMMAND, *flags))
