"""Listening on loopback, until a signal comes."""

import errno
import socket
import threading
import webbrowser
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any

import uvicorn

from backtrail.errors import BacktrailError
from backtrail.web.app import make_app
from backtrail.web.backend import Backend
from backtrail.web.guard import HOST, Guard, Keys

USUAL_PORT = 7416
"""Tried first, so that bookmarks outlive a restart."""
_DRAIN_S = 1

ShowLink = Callable[[str], None]


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, backend: Backend) -> None:
        super().__init__(config)
        self._backend = backend

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Stop. Unlike uvicorn's own, this does not raise the signal again afterwards: stopping is no failure."""
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._backend.stopping.set()  # or open pages would keep their streams, and so the process
        await super().shutdown(sockets)


async def serve(connection: Mapping[str, Any], port: int | None, show_first: ShowLink, show_next: ShowLink) -> None:
    """Serve the pages. `show_first` gets the link that signs a browser in, and `show_next` a new one after each use."""
    with _listen(port) as listener:
        keys = Keys(listener.getsockname()[1], on_new_link=show_next)
        async with Backend(connection) as backend:
            config = uvicorn.Config(
                Guard(make_app(backend), keys),
                lifespan="off",
                ws="none",
                log_level="warning",
                access_log=False,
                server_header=False,
                proxy_headers=False,
                timeout_graceful_shutdown=_DRAIN_S,
            )
            show_first(keys.link)
            await _Server(config, backend).serve([listener])


def open_in_browser(url: str) -> None:
    """Start the user's browser. One that runs in the terminal would block, so this does not wait."""
    threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return socket.create_server((HOST, 0))
        cause = "it is taken" if error.errno == errno.EADDRINUSE else "this user may not use it"
        raise BacktrailError(f"cannot listen on port {port}: {cause}; try --port 0", "FAILED_PRECONDITION") from None
