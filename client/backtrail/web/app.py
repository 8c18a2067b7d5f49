"""The table of pages."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from backtrail.errors import BacktrailError
from backtrail.web import problems
from backtrail.web.backend import Backend
from backtrail.web.views import files, indexing, memories, now, search, sessions, suggestions, transcript, usage

_STATIC = Path(__file__).with_name("static")
_VIEWS = (now, search, sessions, transcript, usage, files, memories, suggestions, indexing)


def make_app(backend: Backend) -> Starlette:
    app = Starlette(
        routes=[
            *(route for view in _VIEWS for route in view.ROUTES),
            Mount("/static", StaticFiles(directory=_STATIC)),
        ],
        middleware=[Middleware(indexing.WhileIndexing)],
        exception_handlers={
            BacktrailError: problems.failed_call,
            HTTPException: problems.bad_request,
            Exception: problems.own_fault,
        },
    )
    app.state.backend = backend
    return app
