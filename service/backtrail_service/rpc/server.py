"""The gRPC servers, with reflection and health."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, cast

import grpc
from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from backtrail.v1 import logs_pb2, memory_pb2
from backtrail_service.errors import PreconditionError
from backtrail_service.local.machine import Machine
from backtrail_service.memory.service import MemoryService
from backtrail_service.recall.service import RecallService
from backtrail_service.rpc import statuses
from backtrail_service.rpc.access import MANAGES_MODELS, UNMASKED, WIRES_AGENTS, WRITES_LOGS, Guarded, TokenCheck
from backtrail_service.rpc.listeners import Listener
from backtrail_service.rpc.machine import MachineServicer
from backtrail_service.rpc.memory import CHANGING, MemoryServicer

MOST_CALLS = 512
"""At once, on each listener. Further calls get RESOURCE_EXHAUSTED."""
_DRAIN_S = 5
_HANDLERS: dict[tuple[bool, bool], Any] = {
    (False, False): grpc.unary_unary_rpc_method_handler,
    (False, True): grpc.unary_stream_rpc_method_handler,
    (True, False): grpc.stream_unary_rpc_method_handler,
    (True, True): grpc.stream_stream_rpc_method_handler,
}


class _Service(NamedTuple):
    descriptor: ServiceDescriptor
    servicer: object
    rights: Mapping[str, str]


@asynccontextmanager
async def serving(machine: Machine, memories: MemoryService, listeners: Sequence[Listener]) -> AsyncIterator[None]:
    """Serve on the listeners. Leaving the context refuses new calls, and lets those under way end."""
    checker = cast(Any, health).aio.HealthServicer()
    logs = MachineServicer(machine, RecallService(machine.views, memories.store, memories.store.path.parent))
    services = [
        _Service(
            logs_pb2.DESCRIPTOR.services_by_name["LogService"],
            logs,
            {
                "Purge": "purge",
                "RebuildLog": WRITES_LOGS,
                "Install": WIRES_AGENTS,
                "Uninstall": WIRES_AGENTS,
                "InstallModels": MANAGES_MODELS,
                "RemoveModels": MANAGES_MODELS,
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
        handler = _handler(descriptor, servicer if listener.is_owner else Guarded(servicer, rights))
        server.add_generic_rpc_handlers([handler])
    health_pb2_grpc.add_HealthServicer_to_server(checker, server)
    names = [*(service.descriptor.full_name for service in services), health.SERVICE_NAME, reflection.SERVICE_NAME]
    reflection.enable_server_reflection(names, server)
    try:
        if listener.credentials:
            port = server.add_secure_port(listener.address, listener.credentials)
        else:
            port = server.add_insecure_port(listener.address)
    except RuntimeError:
        tls = ", or the certificate and key are no pair in PEM" if listener.credentials else ""
        raise PreconditionError(
            f"cannot listen on {listener.address}: it is taken, or not this machine's{tls}"
        ) from None
    if listener.token:
        listener.address = f"{listener.address.rpartition(':')[0]}:{port}"
    return server


def _handler(service: ServiceDescriptor, servicer: object) -> grpc.GenericRpcHandler:
    """Return a service's handler. Unlike the generated one, it also sends what a worker has serialized."""
    methods = {
        method.name: _HANDLERS[method.client_streaming, method.server_streaming](
            getattr(servicer, method.name), GetMessageClass(method.input_type).FromString, _serialized
        )
        for method in service.methods
    }
    return grpc.method_handlers_generic_handler(service.full_name, methods)


def _serialized(response: Message | bytes) -> bytes:
    return response if isinstance(response, bytes) else response.SerializeToString()
