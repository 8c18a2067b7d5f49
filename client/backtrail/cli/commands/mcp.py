"""`backtrail mcp`."""

import gc
from argparse import Namespace

from backtrail.cli.arguments import Parser, add_connection


def add_arguments(parser: Parser) -> None:
    add_connection(parser)


def run(arguments: Namespace) -> bool:
    import asyncio

    from backtrail.async_client import AsyncClient
    from backtrail.endpoint import Credentials
    from backtrail.mcp import server

    gc.enable()
    remote = {name: getattr(arguments, name) for name in ("address", *Credentials.__annotations__)}
    asyncio.run(server.serve(AsyncClient(**remote)))
    return True
