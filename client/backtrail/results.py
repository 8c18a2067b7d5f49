"""The results of a streaming call, as a plain or an asynchronous iterator."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, closing
from typing import Any, Generic, TypeVar, cast

from backtrail.v1.common_pb2 import Coverage, Progress, Record

Item = TypeVar("Item")
Summary = TypeVar("Summary")
OnProgress = Callable[[Progress | None], None]
"""Hears of logs being indexed for a call, and then None when the answer begins."""


class _Unpacker(Generic[Item, Summary]):
    summary: Summary
    """What the call says of its results as a whole. Set by the time iteration ends."""
    coverage: Coverage
    """What the answer rests on, and what it missed. Set when iteration ends."""

    def __init__(self, responses: Any, field: str | None, on_progress: OnProgress | None) -> None:
        self._responses = responses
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
    """Iterate once; the call begins then. Leaving the loop early cancels the call."""

    def __iter__(self) -> Iterator[Item]:
        with closing(self._responses):
            for response in self._responses:
                yield from self._unpack(response)

    def finish(self) -> Summary:
        """Run the call to its end, and return its summary."""
        for _ in self:
            pass
        return self.summary


class AsyncResults(_Unpacker[Item, Summary]):
    """Iterate once, with `async for`; the call begins then. Cancelling the task cancels the call."""

    async def __aiter__(self) -> AsyncIterator[Item]:
        async with aclosing(self._responses):
            async for response in self._responses:
                for item in self._unpack(response):
                    yield item

    async def finish(self) -> Summary:
        """Run the call to its end, and return its summary."""
        async for _ in self:
            pass
        return self.summary
