"""`backtrail serve`."""

import os
import sys
from argparse import Namespace
from typing import NoReturn

from backtrail import daemon
from backtrail.cli.arguments import Parser
from backtrail.processes import hand_over
from backtrail.shared_flags import add_serve_options


def add_arguments(parser: Parser) -> None:
    add_serve_options(parser)


def run(arguments: Namespace) -> NoReturn:
    hand_over(daemon.COMMAND[0], (*daemon.COMMAND, *sys.argv[2:]), os.environ)
