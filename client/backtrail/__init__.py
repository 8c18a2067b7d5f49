"""Clients of the backtrail daemon, which reads the history of every coding agent on this machine."""

from importlib import import_module
from typing import TYPE_CHECKING

from backtrail.errors import BacktrailError
from backtrail.version import __version__

if TYPE_CHECKING:
    from backtrail.async_client import AsyncClient
    from backtrail.client import Client

__all__ = ["AsyncClient", "BacktrailError", "Client", "__version__"]

_LAZY = {"Client": "backtrail.client", "AsyncClient": "backtrail.async_client"}


def __getattr__(name: str) -> object:
    # Importing grpc takes longer than most commands do, and some need none of it.
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
