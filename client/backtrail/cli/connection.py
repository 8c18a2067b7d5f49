"""What every command that calls the daemon shares: the client, its filters, progress and coverage."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from backtrail.cli.output import follow_ups
from backtrail.cli.start_up import import_asyncio_without_tls
from backtrail.errors import BacktrailError

if TYPE_CHECKING:
    import rich.progress

    from backtrail.client import Client
    from backtrail.results import OnProgress, Results
    from backtrail.v1.common_pb2 import Progress
    from backtrail.v1.logs_pb2 import Match, SearchSummary

_READING = "Reading logs"


def options(arguments: Namespace, *names: str) -> Any:
    """Return the command's filters and the named flags, as a client's keyword arguments."""
    from backtrail.requests import Filters

    given = vars(arguments)
    chosen = {name: given[name] for name in (*Filters.__annotations__, *names) if name in given}
    chosen["fresh"] = True
    return chosen


def connection_options(arguments: Namespace) -> dict[str, Any]:
    """Return the address and the credentials, as a client's keyword arguments."""
    from backtrail.endpoint import Credentials

    given = {name: getattr(arguments, name, None) for name in ("address", *Credentials.__annotations__)}
    return given | {"hub": getattr(arguments, "hub", False)}


class _ProgressBar:
    """Drawn on stderr while logs are indexed, and gone before the first result."""

    def __init__(self, activity: str) -> None:
        self._activity = activity
        self._display: rich.progress.Progress | None = None

    def show(self, progress: Progress | None) -> None:
        if progress is None:
            self.close()
        elif sys.stderr.isatty():
            self._display = self._display or self._start()
            self._display.update(self._display.task_ids[0], completed=progress.done_bytes, total=progress.total_bytes)

    def close(self) -> None:
        if self._display:
            self._display.stop()
            self._display = None

    def _start(self) -> rich.progress.Progress:
        from rich import console, progress

        # Other work passes over its bytes several times, so their number would mislead.
        amount = progress.DownloadColumn() if self._activity == _READING else progress.TaskProgressColumn()
        columns = (self._activity, progress.BarColumn(), amount, progress.TimeRemainingColumn())
        display = progress.Progress(
            *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
        )
        display.add_task("")
        display.start()
        return display


@contextmanager
def connect(arguments: Namespace, activity: str = _READING) -> Iterator[Client]:
    """Yield a client that shows progress, and explain where it looked if it finds no logs."""
    with _calling(arguments, activity) as on_progress:
        from backtrail.client import Client

        # It is never closed: that takes longer than leaving the process.
        yield Client(on_progress=on_progress, **connection_options(arguments))


@contextmanager
def begin_search(arguments: Namespace, query: str, **chosen: Any) -> Iterator[Results[Match, SearchSummary]]:
    """Do what `connect` and `Client.search` do, but send the request at once, and spare the import of `Client`."""
    with _calling(arguments, _READING) as on_progress:
        from backtrail.connection import Connection, Stubs
        from backtrail.endpoint import Endpoint
        from backtrail.requests import build
        from backtrail.results import Results
        from backtrail.v1.logs_pb2 import SearchRequest

        def rpc(stubs: Stubs) -> Any:
            return stubs.logs.Search

        given: Any = connection_options(arguments)
        address = given.pop("address")
        is_hub = given.pop("hub")
        connection = Connection(Endpoint(address, given, is_hub), timeout=None)
        request = build(SearchRequest, chosen, query=query)
        yield Results(connection.responses(rpc, request, sent=connection.send(rpc, request)), "matches", on_progress)


@contextmanager
def _calling(arguments: Namespace, activity: str) -> Iterator[OnProgress]:
    """Yield what shows a call's progress. If the call finds no logs, explain where the daemon looked."""
    import_asyncio_without_tls()
    follow_ups.asks_hub = getattr(arguments, "hub", False)
    bar = _ProgressBar(activity)
    try:
        yield bar.show
    except BacktrailError as error:
        if error.reason != "NO_SOURCES":
            raise
        from backtrail.cli.output.no_sources import nothing_found
        from backtrail.client import Client

        located = Client(**connection_options(arguments)).locate()
        raise BacktrailError(nothing_found(located), error.code, error.reason) from None
    finally:
        bar.close()
