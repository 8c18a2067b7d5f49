"""Where a client's calls go, and how it proves itself."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, Self, TypedDict

import grpc

from backtrail import daemon, home
from backtrail.errors import BacktrailError
from backtrail.options import refuse_unknown

# A daemon that was restarted is back within milliseconds; gRPC's default would wait for seconds.
_CHANNEL_OPTIONS = [
    ("grpc.initial_reconnect_backoff_ms", 50),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
]

Metadata = tuple[tuple[str, str], ...]
Path = str | os.PathLike[str]


class Credentials(TypedDict, total=False):
    """For a TCP address. Each defaults to its variable: BACKTRAIL_TOKEN, BACKTRAIL_TOKEN_FILE and so on.

    Without `ca`, the system's authorities are trusted.
    """

    token: Annotated[str | None, "The daemon's bearer token."]
    token_file: Annotated[Path | None, "A file that holds it."]
    ca: Annotated[Path | None, "The PEM file of the authority that signed the daemon's certificate."]
    cert: Annotated[Path | None, "A client certificate, as a PEM file."]
    key: Annotated[Path | None, "Its key."]


class Route(NamedTuple):
    address: str
    metadata: Metadata = ()
    tls: grpc.ChannelCredentials | None = None

    def channel(self, library: Any) -> Any:
        """Open a channel with `library`, which is `grpc` or `grpc.aio`."""
        if self.tls:
            return library.secure_channel(self.address, self.tls, _CHANNEL_OPTIONS)
        return library.insecure_channel(self.address, _CHANNEL_OPTIONS)


class Endpoint:
    """A fixed address, the hub that this machine has joined, or the local daemon, which is started when none runs."""

    def __init__(self, address: str | None, credentials: Credentials, hub: bool = False) -> None:
        refuse_unknown(credentials, known=["address", "hub", "timeout", "on_progress", *Credentials.__annotations__])
        self._address = address or os.environ.get("BACKTRAIL_ADDRESS", "")
        self._credentials: dict[str, Any] = dict(credentials)
        self._variables: Mapping[str, str] = os.environ
        self.is_hub = hub
        if hub and not address:
            self._take_membership()
        self.name = f"the hub at {self._address}" if hub else "the daemon"
        self._folder = "" if self._address else home.data_dir()
        self.is_remote = bool(self._address) and not self._address.startswith("unix:")
        """The daemon goes by its own directory and variables, and not by this process's."""

    @classmethod
    def local(cls) -> Self:
        """Return this machine's daemon, whatever BACKTRAIL_ADDRESS says."""
        endpoint = cls(None, {})
        endpoint._address = ""
        endpoint._folder = home.data_dir()
        endpoint.is_remote = False
        return endpoint

    def _take_membership(self) -> None:
        """Go by the hub that this machine has joined. Without one, BACKTRAIL_ADDRESS must name a hub."""
        from backtrail.membership import Membership

        joined = Membership.read(home.data_dir())
        if joined:
            self._address = joined.address
            # They take the place of the process's variables, whose token is meant for another address.
            self._variables = {
                "BACKTRAIL_TOKEN": joined.token,
                "BACKTRAIL_CA": joined.ca,
                "BACKTRAIL_CERT": joined.cert,
                "BACKTRAIL_KEY": joined.key,
            }
        elif not self._address:
            advice = "run `backtrail hub join ADDRESS --token-file FILE`, or add --address and --token-file"
            raise BacktrailError(f"this machine has joined no hub; {advice}", "FAILED_PRECONDITION", "NO_HUB")

    def resolve(self) -> Route:
        """Return the way to the daemon. This starts the local one if need be, and reads tokens and certificates."""
        try:
            if self.is_remote:
                return self._remote_route()
            if self._address:
                return Route(self._address)
            return self._local_route()
        except OSError as error:
            raise BacktrailError(f"cannot read {error.filename}: {error.strerror}", "INVALID_ARGUMENT") from None

    def _local_route(self) -> Route:
        running = daemon.ensure(self._folder)
        token = b"" if running.socket else _read(os.path.join(self._folder, home.OWNER_TOKEN_FILE))
        return Route(running.address, _bearer(token))

    def _remote_route(self) -> Route:
        token = b""
        if self._setting("token_file") and not self._credentials.get("token"):
            token = _read(self._setting("token_file"))
        ca = self._file_of("ca")
        key = self._file_of("key")
        cert = self._file_of("cert")
        if bool(key) != bool(cert):
            raise BacktrailError("a client certificate needs both its cert and its key", "INVALID_ARGUMENT")
        is_plain = is_loopback(self._address) and not ca and not cert
        tls = None if is_plain else grpc.ssl_channel_credentials(ca, key, cert)
        return Route(self._address, _bearer(token or os.fsencode(self._setting("token"))), tls)

    def _setting(self, name: str) -> Path:
        """Return a credential as it was given, else from its variable, else an empty string."""
        return self._credentials.get(name) or self._variables.get(f"BACKTRAIL_{name.upper()}", "")

    def _file_of(self, name: str) -> bytes | None:
        path = self._setting(name)
        return _read(path) if path else None


def is_loopback(address: str) -> bool:
    import ipaddress

    host = address.rpartition(":")[0].strip("[]")
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _read(path: Path) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _bearer(token: bytes) -> Metadata:
    text = token.decode("utf-8-sig", "replace").strip()
    if not (text.isascii() and text.isprintable()):
        raise BacktrailError("the token must be one line of ASCII", "INVALID_ARGUMENT")
    return (("authorization", f"Bearer {text}"),) if text else ()
