"""Where a client's calls go."""

from backtrail import daemon, home

# A daemon that was restarted is back within milliseconds; gRPC's default would wait for seconds.
CHANNEL_OPTIONS = [
    ("grpc.initial_reconnect_backoff_ms", 50),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
]


class Endpoint:
    """A fixed address, or the local daemon, which is started when none runs."""

    def __init__(self, address: str | None) -> None:
        self._address = address
        self._folder = "" if address else home.data_dir()

    def resolve(self) -> str:
        return self._address or daemon.ensure(self._folder).address
