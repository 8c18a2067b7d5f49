"""The screens for what goes wrong. Each says what to do next."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from backtrail.errors import BacktrailError
from backtrail.web.backend import client_of
from backtrail.web.rendering import page

_STATUSES = {
    "INVALID_ARGUMENT": 400,
    "OUT_OF_RANGE": 400,
    "UNAUTHENTICATED": 403,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "FAILED_PRECONDITION": 409,
    "ABORTED": 409,
    "RESOURCE_EXHAUSTED": 429,
    "UNIMPLEMENTED": 501,
    "DEADLINE_EXCEEDED": 504,
}


async def failed_call(request: Request, error: Exception) -> Response:
    assert isinstance(error, BacktrailError)
    if error.reason == "NO_SOURCES":
        return page(request, "problems/no_logs.html", located=await client_of(request).locate())
    if error.code == "UNAVAILABLE":
        return page(request, "problems/lost.html", status=503, message=str(error))
    return page(request, "problems/failed.html", status=_STATUSES.get(error.code, 500), message=str(error))


async def bad_request(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    message = "There is no page at this address." if error.detail == "Not Found" else error.detail
    return page(request, "problems/failed.html", status=error.status_code, message=message)


async def own_fault(request: Request, error: Exception) -> Response:
    message = f"This page failed ({type(error).__name__}). The terminal that runs it has the details."
    return page(request, "problems/failed.html", status=500, message=message)
