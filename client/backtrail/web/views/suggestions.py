"""What the fields of the filter bar offer."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from backtrail.web.backend import client_of

_RECENT_SESSIONS = 500
_ROLES = ("user", "assistant", "tool", "system", "developer")
_SESSION_FIELDS = {"agent": "agent", "project": "project_id", "machine": "machine"}


async def suggestions(request: Request) -> Response:
    """Answer with the values that a filter has in recent sessions, the latest first."""
    name = request.query_params.get("of", "")
    if name == "role":
        return JSONResponse([{"value": role, "label": ""} for role in _ROLES])
    if name not in _SESSION_FIELDS:
        raise HTTPException(400, f"There is no filter {name!r}.")
    labels: dict[str, str] = {}
    async for session in client_of(request).sessions(kinds="session", limit=_RECENT_SESSIONS):
        if value := getattr(session, _SESSION_FIELDS[name]):
            labels.setdefault(value, session.project_name if name == "project" else "")
    return JSONResponse([{"value": value, "label": label} for value, label in labels.items()])


ROUTES = [Route("/suggestions", suggestions)]
