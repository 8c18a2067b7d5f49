"""`backtrail mcp`."""

import asyncio
import gc
from argparse import Namespace

from backtrail.async_client import AsyncClient
from backtrail.endpoint import Credentials
from backtrail.mcp import server


def serve(arguments: Namespace) -> bool:
    gc.enable()
    remote = {name: getattr(arguments, name) for name in ("address", *Credentials.__annotations__)}
    asyncio.run(server.serve(AsyncClient(**remote)))
    return True
