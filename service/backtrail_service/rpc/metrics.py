"""Prometheus metrics on loopback. They hold counts and times, and no text, path or id."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, start_http_server

from backtrail_service.errors import PreconditionError
from backtrail_service.local.machine import Measure
from backtrail_service.rpc import statuses


@contextmanager
def serving_metrics(measures: Sequence[Measure], port: int) -> Iterator[int]:
    """Serve the metrics, and yield the port that was bound."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    calls = Counter("backtrail_calls", "Calls that have ended.", ("method", "status"), registry=registry)
    durations = Histogram("backtrail_call_seconds", "How long calls took.", ("method",), registry=registry)
    for measure in measures:
        Gauge(f"backtrail_{measure.name}", measure.meaning, registry=registry).set_function(measure.read)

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
