"""A hub's gRPC servers: one on TCP for machines and readers, and one on a Unix socket for its owner."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, cast

import grpc
from grpc_health.v1 import health, health_pb2

from backtrail.v1 import hub_pb2, logs_pb2
from backtrail_service.hub.hub import Hub
from backtrail_service.hub.limits import LARGEST_REQUEST
from backtrail_service.rpc import statuses
from backtrail_service.rpc.binding import bind, service_handler
from backtrail_service.rpc.hub import HubServicer, TokenServicer
from backtrail_service.rpc.hub_access import ByToken, HubTokenCheck
from backtrail_service.rpc.hub_logs import HubLogServicer
from backtrail_service.rpc.listeners import Listener

MOST_CALLS = 8192
"""At once. Each machine keeps one open. Further calls get RESOURCE_EXHAUSTED."""
_DRAIN_S = 5
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or another process could share the port, and be sent tokens
    ("grpc.max_receive_message_length", LARGEST_REQUEST),
    # With it, each connection's window would grow, and hold megabytes that no call has asked for yet.
    ("grpc.http2.bdp_probe", 0),
    # Machines ping every 20 s.
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
    ("grpc.keepalive_permit_without_calls", 1),
    # The call of a machine that vanished would otherwise stay open for hours.
    ("grpc.keepalive_time_ms", 120_000),
]
_LOGS = logs_pb2.DESCRIPTOR.services_by_name["LogService"]
_PUSHES = hub_pb2.DESCRIPTOR.services_by_name["HubService"]
_TOKENS = hub_pb2.DESCRIPTOR.services_by_name["TokenService"]


@asynccontextmanager
async def serving_hub(hub: Hub, owner: Listener, public: Listener | None) -> AsyncIterator[None]:
    """Serve on the listeners. Leaving the context ends watches and pushes, and lets other calls finish."""
    statuses.server_name = "the hub"
    checker = cast(Any, health).aio.HealthServicer()
    for service in (_LOGS, _PUSHES):
        await checker.set(service.full_name, health_pb2.HealthCheckResponse.SERVING)
    logs = ByToken(hub.keyring, lambda grant: HubLogServicer(hub.views_for(grant)))
    pushes = ByToken(hub.keyring, lambda grant: HubServicer(hub, grant.machine))

    servers = []
    if public:
        server = grpc.aio.server(
            handlers=[service_handler(_LOGS, logs), service_handler(_PUSHES, pushes, unparsed=["Push"])],
            interceptors=[HubTokenCheck(hub.keyring)],
            options=_OPTIONS,
            maximum_concurrent_rpcs=MOST_CALLS,
        )
        bind(server, public, [_LOGS, _PUSHES], checker)
        servers.append(server)
    server = grpc.aio.server(handlers=[service_handler(_TOKENS, TokenServicer(hub))])
    bind(server, owner, [_TOKENS], checker)
    servers.append(server)

    for server in servers:
        await server.start()
    try:
        yield
    finally:
        await checker.enter_graceful_shutdown()
        logs.end_endless_calls()
        pushes.end_endless_calls()
        await asyncio.gather(*(server.stop(_DRAIN_S) for server in servers))
