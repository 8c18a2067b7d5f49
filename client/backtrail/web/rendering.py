"""Turning templates into responses."""

from typing import Any
from urllib.parse import urlencode

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse

from backtrail.web import spelling
from backtrail.web.backend import backend_of

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("backtrail.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters.update(spelling.FILTERS)


def link(path: str, **query: object) -> str:
    """Return the address of a page. Empty values are left out."""
    given = {name: value for name, value in query.items() if value not in (None, "", [], ())}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


TEMPLATES.globals["link"] = link


def render(request: Request, template: str, **values: Any) -> str:
    """Return a template as HTML. It also gets `request`, `is_hub`, and `here`, which links to this page anew."""

    def here(**changes: object) -> str:
        return link(request.url.path, **{**request.query_params, **changes})

    is_hub = backend_of(request).is_hub
    return TEMPLATES.get_template(template).render(request=request, is_hub=is_hub, here=here, **values)


def page(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(render(request, template, **values), status)


def bare_page(template: str, status: int) -> HTMLResponse:
    """Return a page for someone who is not signed in, which tells nothing of the history."""
    return HTMLResponse(TEMPLATES.get_template(template).render(), status)
