"""`backtrail mcp`."""

import gc
import sys
from argparse import Namespace

from backtrail.cli.arguments import Parser, add_connection, add_hub
from backtrail.cli.connection import connection_options
from backtrail.mcp.opening import answer_opening


def add_arguments(parser: Parser) -> None:
    add_hub(parser)
    add_connection(parser)


def run(arguments: Namespace) -> bool:
    first_lines = answer_opening(sys.stdin.buffer, sys.stdout.buffer)
    if first_lines is None:
        return True

    import asyncio

    from backtrail.async_client import AsyncClient
    from backtrail.mcp import server

    gc.enable()
    client = AsyncClient(**connection_options(arguments))
    asyncio.run(server.serve(client, first_lines, for_memory=AsyncClient() if arguments.hub else None))
    return True
