"""`backtrail mcp`."""

import gc
from argparse import Namespace

from backtrail.cli.arguments import Parser, add_connection
from backtrail.cli.connection import connection_options


def add_arguments(parser: Parser) -> None:
    add_connection(parser)


def run(arguments: Namespace) -> bool:
    import asyncio

    from backtrail.async_client import AsyncClient
    from backtrail.mcp import server

    gc.enable()
    client = AsyncClient(**connection_options(arguments))
    asyncio.run(server.serve(client))
    return True
