"""`backtrail version`."""

from argparse import Namespace

from backtrail.cli.arguments import Parser
from backtrail.version import __version__


def add_arguments(parser: Parser) -> None:
    """It takes none."""


def run(arguments: Namespace) -> bool:
    print(f"backtrail {__version__}")
    return True
