"""How the daemon or a hub was asked to run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    on_demand: bool = False
    """A client started it, and may replace it."""
    background: bool = False
    """The user started it, and nobody reads its stderr."""
    replace: bool = False
    listen: str = ""
    tls_cert: str = ""
    tls_key: str = ""
    tls_client_ca: str = ""
    metrics: int | None = None


@dataclass(frozen=True)
class HubOptions:
    listen: str = ""
    """Empty for a hub that a client started to manage tokens, which ends when its standard input does."""
    tls_cert: str = ""
    tls_key: str = ""
    tls_client_ca: str = ""
    metrics: int | None = None
    push_rate: float = 0
    """In MiB a second, for each machine."""
    json: bool = False
