"""Where the daemon takes calls, and on what terms."""

import os
import secrets
from dataclasses import dataclass
from pathlib import Path

import grpc

from backtrail.endpoint import is_loopback
from backtrail_service.errors import PreconditionError

_SHORTEST_TOKEN = 32


@dataclass
class Listener:
    address: str
    """A port of 0 becomes the real one once it is bound."""
    token: str = ""
    credentials: grpc.ServerCredentials | None = None
    is_owner: bool = True
    """Its callers can read the data folder anyway, so nothing is kept from them."""


def tcp_listener(address: str, token: str, certificate: str = "", key: str = "", client_ca: str = "") -> Listener:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise PreconditionError(f"cannot listen on {address!r}: write HOST:PORT, such as 127.0.0.1:7420")
    if bool(certificate) != bool(key) or (client_ca and not key):
        raise PreconditionError("TLS needs both --tls-cert and --tls-key")
    if not certificate:
        if not is_loopback(address):
            raise PreconditionError(f"{host} can be reached from other machines, so it needs --tls-cert and --tls-key")
        return Listener(address, token, is_owner=False)
    pair = (Path(key).read_bytes(), Path(certificate).read_bytes())
    credentials = grpc.ssl_server_credentials(
        [pair], Path(client_ca).read_bytes() if client_ca else None, bool(client_ca)
    )
    return Listener(address, token, credentials, is_owner=False)


def lasting_token(path: Path) -> str:
    """Made on first use. Delete the file to have another."""
    if not path.exists():
        draft = path.with_suffix(f".{os.getpid()}")  # so that a start which is cut short leaves no empty token
        draft.write_text(f"{secrets.token_urlsafe(32)}\n")
        draft.replace(path)
    os.chmod(path, 0o600)
    token = path.read_text("utf-8-sig").strip()
    if len(token) < _SHORTEST_TOKEN or not token.isascii() or not token.isprintable():
        raise PreconditionError(
            f"{path} must hold {_SHORTEST_TOKEN} or more ASCII characters; delete it for a new token"
        )
    return token
