"""Failures as status codes with `google.rpc` details."""

import functools
import logging
import sqlite3
from collections.abc import Callable, Coroutine
from typing import Any, NoReturn, TypeVar

import grpc
from google.protobuf import any_pb2
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from backtrail_service.errors import ServiceError

Context = grpc.aio.ServicerContext[Any, Any]
Handler = TypeVar("Handler", bound=Callable[..., Coroutine[Any, Any, Any]])

_LONGEST_MESSAGE = 1000  # it travels twice in the trailers, which clients cap at 8 KiB

logger = logging.getLogger(__name__)


def reports_errors(handler: Handler) -> Handler:
    @functools.wraps(handler)
    async def guarded(servicer: object, request: object, context: Context) -> Any:
        try:
            return await handler(servicer, request, context)
        except ServiceError as error:
            failure = error
        except Exception as error:
            if context.done():
                raise
            logger.exception("%s failed", handler.__name__)
            cause = error if isinstance(error, sqlite3.Error | OSError) else type(error).__name__
            failure = ServiceError(f"the daemon failed ({cause}); its log has the details")
        return await abort(context, failure)

    return guarded  # type: ignore[return-value]


async def abort(context: Context, error: ServiceError) -> NoReturn:
    detail = any_pb2.Any()
    details = {name: _brief(value) for name, value in error.details.items()}
    detail.Pack(error_details_pb2.ErrorInfo(reason=error.reason, domain="backtrail", metadata=details))
    status = status_pb2.Status(
        code=grpc.StatusCode[error.status].value[0], message=_brief(str(error)), details=[detail]
    )
    await context.abort_with_status(rpc_status.to_status(status))


def _brief(text: str) -> str:
    return text.encode(errors="replace")[:_LONGEST_MESSAGE].decode(errors="ignore")
