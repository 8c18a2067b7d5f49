"""How the daemon was asked to run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    on_demand: bool = False
    """A client started it, and may replace it."""
    replace: bool = False
    listen: str = ""
    tls_cert: str = ""
    tls_key: str = ""
    tls_client_ca: str = ""
    metrics: int | None = None
