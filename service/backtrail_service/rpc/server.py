"""The gRPC servers, with reflection and health."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, cast

import grpc
from google.protobuf.descriptor import ServiceDescriptor
from grpc_health.v1 import health, health_pb2

from backtrail.v1 import checkouts_pb2, logs_pb2, memory_pb2
from backtrail_service.backups.service import Backups
from backtrail_service.local.machine import Machine
from backtrail_service.memory.service import MemoryService
from backtrail_service.pushing.service import PushService
from backtrail_service.recall.service import RecallService
from backtrail_service.rpc import statuses
from backtrail_service.rpc.access import (
    BACKS_UP,
    MANAGES_MEMBERSHIP,
    MANAGES_MODELS,
    READS_FILES,
    STOPS_DAEMON,
    UNMASKED,
    WIRES_AGENTS,
    WRITES_LOGS,
    Guarded,
    TokenCheck,
)
from backtrail_service.rpc.binding import bind, service_handler
from backtrail_service.rpc.checkouts import CheckoutServicer
from backtrail_service.rpc.listeners import Listener
from backtrail_service.rpc.machine import MachineServicer
from backtrail_service.rpc.memory import CHANGING, MemoryServicer

MOST_CALLS = 512
"""At once, on each listener. Further calls get RESOURCE_EXHAUSTED."""
_DRAIN_S = 5


class _Service(NamedTuple):
    descriptor: ServiceDescriptor
    servicer: object
    rights: Mapping[str, str]


@asynccontextmanager
async def serving(
    machine: Machine,
    memories: MemoryService,
    pushing: PushService,
    listeners: Sequence[Listener],
    on_shutdown: Callable[[], None],
) -> AsyncIterator[None]:
    """Serve on the listeners. Leaving the context refuses new calls, and lets those under way end."""
    checker = cast(Any, health).aio.HealthServicer()
    logs = MachineServicer(
        machine,
        RecallService(machine.views, memories.store, memories.store.path.parent),
        Backups(machine.views, memories.store),
        pushing,
        on_shutdown,
    )
    services = [
        _Service(
            checkouts_pb2.DESCRIPTOR.services_by_name["CheckoutService"],
            CheckoutServicer(),
            {"DescribeCheckout": READS_FILES},
        ),
        _Service(
            logs_pb2.DESCRIPTOR.services_by_name["LogService"],
            logs,
            {
                "Purge": "purge",
                "RebuildLog": WRITES_LOGS,
                "WriteBackup": BACKS_UP,
                "RestoreBackup": BACKS_UP,
                "ImportChats": READS_FILES,
                "Install": WIRES_AGENTS,
                "Uninstall": WIRES_AGENTS,
                "InstallModels": MANAGES_MODELS,
                "RemoveModels": MANAGES_MODELS,
                "Shutdown": STOPS_DAEMON,
                **dict.fromkeys(("JoinHub", "PushToHub", "GetHubStatus", "LeaveHub"), MANAGES_MEMBERSHIP),
            },
        ),
        _Service(
            memory_pb2.DESCRIPTOR.services_by_name["MemoryService"],
            MemoryServicer(memories),
            dict.fromkeys(CHANGING, "change_memories") | {"ExportMemories": UNMASKED},
        ),
    ]
    for service in services:
        await checker.set(service.descriptor.full_name, health_pb2.HealthCheckResponse.SERVING)
    servers = [_server(listener, services, checker) for listener in listeners]
    statuses.find_loss = machine.files.check
    for server in servers:
        await server.start()
    try:
        yield
    finally:
        logs.is_stopping = True
        await checker.enter_graceful_shutdown()
        await asyncio.gather(*(server.stop(_DRAIN_S) for server in servers))


def _server(listener: Listener, services: list[_Service], checker: Any) -> grpc.aio.Server:
    server = grpc.aio.server(
        interceptors=[TokenCheck(listener.token)] if listener.token else None,
        options=[("grpc.so_reuseport", 0)],  # or another process could share the port, and be sent the token
        maximum_concurrent_rpcs=MOST_CALLS,
    )
    for descriptor, servicer, rights in services:
        handler = service_handler(descriptor, servicer if listener.is_owner else Guarded(servicer, rights))
        server.add_generic_rpc_handlers([handler])
    bind(server, listener, [service.descriptor for service in services], checker)
    return server
