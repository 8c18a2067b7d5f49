"""Prometheus metrics on loopback. They hold counts and times, and no text, path or id."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, start_http_server

from backtrail_service.errors import PreconditionError
from backtrail_service.ingest.indexer import Indexer
from backtrail_service.rpc import statuses


@contextmanager
def serving_metrics(indexer: Indexer, port: int) -> Iterator[int]:
    registry, store = CollectorRegistry(), indexer.store
    ProcessCollector(registry=registry)
    calls = Counter("backtrail_calls", "Calls that have ended.", ("method", "status"), registry=registry)
    durations = Histogram("backtrail_call_seconds", "How long calls took.", ("method",), registry=registry)
    for name, meaning, measure in (
        ("log_files", "Log files that are followed.", lambda: sum(each.log_count for each in indexer.tracked)),
        ("unread_bytes", "Bytes being indexed.", lambda: sum(e.total_bytes - e.done_bytes for e in indexer.tracked)),
        ("change_number", "Records added, replaced or removed so far.", lambda: store.change),
        ("store_bytes", "Size of the store's main file.", lambda: os.path.getsize(store.path)),
        ("polling", "1 if file events are not to be had.", lambda: bool(indexer.watcher.failure)),
    ):
        Gauge(f"backtrail_{name}", meaning, registry=registry).set_function(measure)

    def observe(method: str, status: str, seconds: float) -> None:
        calls.labels(method, status).inc()
        durations.labels(method).observe(seconds)

    try:
        server, _ = start_http_server(port, "127.0.0.1", registry)
    except (OSError, OverflowError) as error:
        raise PreconditionError(f"cannot serve metrics on port {port}: {error}") from None
    statuses.observers.append(observe)
    try:
        yield server.server_port
    finally:
        statuses.observers.remove(observe)
        server.shutdown()
        server.server_close()
