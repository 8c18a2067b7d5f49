"""Who may see the pages: the browser that brought the one-time link, and only from these pages themselves."""

import hmac
import secrets
from collections.abc import Callable

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from backtrail.web.rendering import bare_page

HOST = "127.0.0.1"
_SAFE_METHODS = ("GET", "HEAD")
_SIGN_IN_STYLES = ("/static/theme.css", "/static/layout.css")
"""Served to anyone, so that a refusal can be read. They are the same in every installation."""
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


class Keys:
    """The token in the link, which works once, and the cookie that a browser gets for it."""

    def __init__(self, port: int, on_new_link: Callable[[str], None]) -> None:
        self.port = port
        self.cookie_name = f"backtrail-{port}"  # browsers keep cookies by host, whatever the port
        self.cookie = secrets.token_urlsafe()
        self._token = secrets.token_urlsafe()
        self._on_new_link = on_new_link

    @property
    def link(self) -> str:
        return f"http://{HOST}:{self.port}/?token={self._token}"

    def spend(self, token: str) -> bool:
        """Tell whether this is the link's token. If so, the link gets another."""
        if not _is_same(token, self._token):
            return False
        self._token = secrets.token_urlsafe()
        self._on_new_link(self.link)
        return True


class Guard:
    """Refuses strangers before the app hears of them, and sets the security headers of every response."""

    def __init__(self, app: ASGIApp, keys: Keys) -> None:
        self._app = app
        self._keys = keys
        self._hosts = (f"{HOST}:{keys.port}", f"localhost:{keys.port}")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        responder = self._own_response(Request(scope)) or self._app
        await responder(scope, receive, send_with_headers)

    def _own_response(self, request: Request) -> Response | None:
        """Return a refusal, or the end of signing in. None lets the request through."""
        # Another name that resolves to loopback is another site.
        if request.headers.get("host") not in self._hosts or _is_from_elsewhere(request):
            return bare_page("problems/foreign.html", status=403)
        if request.url.path in _SIGN_IN_STYLES:
            return None
        is_signed_in = _is_same(request.cookies.get(self._keys.cookie_name, ""), self._keys.cookie)
        token = request.query_params.get("token", "")
        if token and request.url.path == "/" and request.method == "GET" and (self._keys.spend(token) or is_signed_in):
            response = RedirectResponse("/", status_code=303)
            response.set_cookie(self._keys.cookie_name, self._keys.cookie, httponly=True, samesite="strict")
            return response
        return None if is_signed_in else bare_page("problems/signed_out.html", status=401)


def _is_from_elsewhere(request: Request) -> bool:
    """Whether another site's page made the request. A page on another port of this host gets the cookie sent too."""
    origin = request.headers.get("origin")
    if origin is not None:
        return origin != f"http://{request.headers['host']}"
    if request.method not in _SAFE_METHODS:
        return True
    is_other_site = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return is_other_site and request.headers.get("sec-fetch-dest") != "document"


def _is_same(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), secret.encode())
