"""Sparing a short command the imports that it has no use for."""

import sys


def import_asyncio_without_tls() -> None:
    """Import asyncio as on a Python that has no `ssl`. gRPC imports asyncio, but brings a TLS of its own.

    Loading OpenSSL is a twentieth of a search's time. `ssl` itself can still be imported afterwards, but this process's
    asyncio cannot use it.
    """
    if "ssl" in sys.modules:
        return
    sys.modules["ssl"] = None  # type: ignore[assignment]  # Python's way to say that a module is missing
    try:
        import asyncio  # noqa: F401
    finally:
        del sys.modules["ssl"]
