"""Putting servicers, health and reflection on a gRPC server, and that on an address."""

from collections.abc import Collection, Sequence
from typing import Any

import grpc
from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from backtrail_service.errors import PreconditionError
from backtrail_service.rpc.listeners import Listener

_HANDLERS: dict[tuple[bool, bool], Any] = {
    (False, False): grpc.unary_unary_rpc_method_handler,
    (False, True): grpc.unary_stream_rpc_method_handler,
    (True, False): grpc.stream_unary_rpc_method_handler,
    (True, True): grpc.stream_stream_rpc_method_handler,
}


def service_handler(
    service: ServiceDescriptor, servicer: object, unparsed: Collection[str] = ()
) -> grpc.GenericRpcHandler:
    """Return a service's handler. Unlike the generated one, it also sends what a worker has serialized.

    The methods in `unparsed` get their requests as bytes.
    """
    methods = {}
    for method in service.methods:
        parse = None if method.name in unparsed else GetMessageClass(method.input_type).FromString
        make_handler = _HANDLERS[method.client_streaming, method.server_streaming]
        methods[method.name] = make_handler(getattr(servicer, method.name), parse, _serialized)
    return grpc.method_handlers_generic_handler(service.full_name, methods)


def bind(server: grpc.aio.Server, listener: Listener, services: Sequence[ServiceDescriptor], checker: Any) -> None:
    """Add health and reflection to a server, and bind it to the listener's address."""
    health_pb2_grpc.add_HealthServicer_to_server(checker, server)
    names = [*(service.full_name for service in services), health.SERVICE_NAME, reflection.SERVICE_NAME]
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
    if not listener.address.startswith("unix:"):
        listener.address = f"{listener.address.rpartition(':')[0]}:{port}"


def _serialized(response: Message | bytes) -> bytes:
    return response if isinstance(response, bytes) else response.SerializeToString()
