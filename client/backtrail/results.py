"""The results of a streaming call, as a plain or an asynchronous iterator."""

from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, Generic, TypeVar, cast

import grpc

from backtrail.errors import BacktrailError
from backtrail.v1.common_pb2 import Coverage, Progress, Record

Item = TypeVar("Item")
Summary = TypeVar("Summary")
OnProgress = Callable[[Progress | None], None]
"""Hears of logs being indexed for a call, and then None when the answer begins."""


def failure(error: grpc.RpcError) -> BacktrailError:
    from google.rpc import error_details_pb2, status_pb2

    info = error_details_pb2.ErrorInfo()
    for key, value in cast(Any, error.trailing_metadata()) or ():
        if key == "grpc-status-details-bin":
            for detail in status_pb2.Status.FromString(value).details:
                detail.Unpack(info)
    message = error.details() or error.code().name
    if error.code() is grpc.StatusCode.UNAVAILABLE and not info.reason:
        message = f"cannot reach the daemon: {message}"
    return BacktrailError(message, error.code().name, info.reason, info.metadata)


def never_left(error: grpc.RpcError) -> bool:
    """No daemon saw the call, so it is safe to make again."""
    return error.code() is grpc.StatusCode.UNAVAILABLE and "failed to connect" in (error.details() or "")


class _Unpacker(Generic[Item, Summary]):
    summary: Summary
    """What the call says of its results as a whole. Set by the time iteration ends."""
    coverage: Coverage
    """What the answer rests on, and what it missed. Set when iteration ends."""

    def __init__(self, begin: Callable[[bool], Any], field: str | None, on_progress: OnProgress | None) -> None:
        """`begin` starts the call; with True, on a new connection."""
        self._begin = begin
        self._field = field
        self._on_progress = on_progress
        self._is_indexing = False
        self._unfinished: Record | None = None

    def _unpack(self, response: Any) -> Iterator[Item]:
        was_indexing, self._is_indexing = self._is_indexing, response.HasField("progress")
        if self._on_progress and (was_indexing or self._is_indexing):
            self._on_progress(response.progress if self._is_indexing else None)
        if hasattr(response, "summary") and response.HasField("summary"):
            self.summary = response.summary
        if response.HasField("coverage"):
            self.coverage = response.coverage
        if self._field == "records":
            yield from cast(Iterator[Item], self._rejoin(response.records))
        elif self._field:
            yield from getattr(response, self._field)

    def _rejoin(self, records: list[Record]) -> Iterator[Record]:
        for record in records:
            if self._unfinished is not None:
                self._unfinished.text += record.text
                self._unfinished.continued = record.continued
                record = self._unfinished
            self._unfinished = record if record.continued else None
            if not record.continued:
                yield record


class Results(_Unpacker[Item, Summary]):
    """Iterate once. Leaving the loop early cancels the call."""

    def __init__(self, begin: Callable[[bool], Any], field: str | None, on_progress: OnProgress | None) -> None:
        super().__init__(begin, field, on_progress)
        self._call = begin(False)

    def __iter__(self) -> Iterator[Item]:
        for anew in (False, True):
            call = self._begin(True) if anew else self._call
            try:
                for response in call:
                    yield from self._unpack(response)
                return
            except grpc.RpcError as error:
                if anew or not never_left(error):
                    raise failure(error) from None
            finally:
                call.cancel()

    def finish(self) -> Summary:
        """Run the call to its end, and return its summary."""
        for _ in self:
            pass
        return self.summary


class AsyncResults(_Unpacker[Item, Summary]):
    """Iterate once, with `async for`; the call begins then. Cancelling the task cancels the call."""

    async def __aiter__(self) -> AsyncIterator[Item]:
        for anew in (False, True):
            call = await self._begin(anew)
            try:
                async for response in call:
                    for item in self._unpack(response):
                        yield item
                return
            except grpc.RpcError as error:
                if anew or not never_left(error):
                    raise failure(error) from None
            finally:
                call.cancel()

    async def finish(self) -> Summary:
        """Run the call to its end, and return its summary."""
        async for _ in self:
            pass
        return self.summary
