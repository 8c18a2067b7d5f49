"""Failures as status codes with `google.rpc` details."""

import functools
import logging
import sqlite3
import time
from collections.abc import Callable, Coroutine
from typing import Any, NoReturn, TypeVar

import grpc
from google.protobuf import any_pb2
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from backtrail_service.errors import ServiceError, UnavailableError
from backtrail_service.runtime.storage_errors import explained

Context = grpc.aio.ServicerContext[Any, Any]
Handler = TypeVar("Handler", bound=Callable[..., Coroutine[Any, Any, Any]])

_LONGEST_MESSAGE = 1000  # it travels twice in the trailers, which clients cap at 8 KiB

logger = logging.getLogger(__name__)
observers: list[Callable[[str, str, float], None]] = []
"""Each hears the method, status and seconds of every call that ends."""
find_loss: Callable[[], str] = str
"""Says which of its files the daemon has lost, if any. The server sets it."""
server_name = "the daemon"
"""What messages call this process."""


def reports_errors(handler: Handler) -> Handler:
    @functools.wraps(handler)
    async def guarded(servicer: object, request: object, context: Context) -> Any:
        began = time.monotonic()
        status = "CANCELLED"
        try:
            if loss := find_loss():
                raise UnavailableError(f"{loss}, so it is stopping; call again", "CALL_AGAIN")
            response = await handler(servicer, request, context)
        except Exception as error:
            if context.done():
                raise
            failure = _as_failure(error, handler.__name__)
            status = failure.status
            return await abort(context, failure)
        else:
            status = "OK"
            return response
        finally:
            for observe in observers:
                observe(handler.__name__, status, time.monotonic() - began)

    return guarded  # type: ignore[return-value]


async def abort(context: Context, error: ServiceError) -> NoReturn:
    detail = any_pb2.Any()
    details = {name: _brief(value) for name, value in error.details.items()}
    detail.Pack(error_details_pb2.ErrorInfo(reason=error.reason, domain="backtrail", metadata=details))
    status = status_pb2.Status(
        code=grpc.StatusCode[error.status].value[0], message=_brief(str(error)), details=[detail]
    )
    await context.abort_with_status(rpc_status.to_status(status))


def _as_failure(error: Exception, method: str) -> ServiceError:
    if isinstance(error, ServiceError):
        return error
    if loss := find_loss():
        return UnavailableError(f"{loss}, so it is stopping", "STOPPING")
    logger.error("%s failed", method, exc_info=error)
    cause = error if isinstance(error, sqlite3.Error | OSError) else type(error).__name__
    return explained(error) or ServiceError(f"{server_name} failed ({cause}); its log has the details")


def _brief(text: str) -> str:
    return text.encode(errors="replace")[:_LONGEST_MESSAGE].decode(errors="ignore")
