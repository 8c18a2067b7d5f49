"""Turning templates into responses."""

from typing import Any

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse

from backtrail.web import spelling
from backtrail.web.addresses import link, pointer_link, session_link
from backtrail.web.backend import backend_of
from backtrail.web.text.code import coloured
from backtrail.web.text.markdown import markdown
from backtrail.web.text.plain import plain

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("backtrail.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters.update(spelling.FILTERS)
TEMPLATES.filters.update(coloured=coloured, markdown=markdown, plain=plain)
TEMPLATES.globals.update(link=link, pointer_link=pointer_link, session_link=session_link)


def render(request: Request, template: str, **values: Any) -> str:
    """Return a template as HTML. It also gets `request`, `is_hub`, and `here`, a link with this page's query."""

    def here(path: str = request.url.path, /, **changes: object) -> str:
        return link(path, **{**request.query_params, **changes})

    is_hub = backend_of(request).is_hub
    return TEMPLATES.get_template(template).render(request=request, is_hub=is_hub, here=here, **values)


def page(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(render(request, template, **values), status)


def bare_page(template: str, status: int) -> HTMLResponse:
    """Return a page for someone who is not signed in, which tells nothing of the history."""
    return HTMLResponse(TEMPLATES.get_template(template).render(), status)
