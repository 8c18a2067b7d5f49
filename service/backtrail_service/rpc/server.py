"""The gRPC server, with reflection and health."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, cast

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from backtrail.v1 import logs_pb2, logs_pb2_grpc, memory_pb2, memory_pb2_grpc
from backtrail_service.ingest.indexer import Indexer
from backtrail_service.memory.keeper import Keeper
from backtrail_service.rpc.logs import LogServicer
from backtrail_service.rpc.memory import MemoryServicer
from backtrail_service.workers import CORES, WorkerPool

_DRAIN_S = 5


@asynccontextmanager
async def serving(indexer: Indexer, keeper: Keeper, address: str) -> AsyncIterator[None]:
    """Leaving the context refuses new calls, and gives those under way a few seconds to end."""
    server, regex_workers = grpc.aio.server(), WorkerPool(CORES + 2, warm=1)
    logs_pb2_grpc.add_LogServiceServicer_to_server(cast(Any, LogServicer(indexer, regex_workers)), server)
    memory_pb2_grpc.add_MemoryServiceServicer_to_server(cast(Any, MemoryServicer(keeper)), server)
    services = [
        service.full_name for api in (logs_pb2, memory_pb2) for service in api.DESCRIPTOR.services_by_name.values()
    ]
    checker = cast(Any, health).aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checker, server)
    for service in services:
        await checker.set(service, health_pb2.HealthCheckResponse.SERVING)
    reflection.enable_server_reflection([*services, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    server.add_insecure_port(address)
    await server.start()
    try:
        yield
    finally:
        await checker.enter_graceful_shutdown()
        await server.stop(_DRAIN_S)
        await regex_workers.close()
