"""The results of a streaming call, as a plain or an asynchronous iterator."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, closing
from typing import Any, Generic, TypeVar

from backtrail.v1.common_pb2 import Coverage, Progress, Record

Item = TypeVar("Item")
Summary = TypeVar("Summary")
OnProgress = Callable[[Progress | None], None]
"""Hears of logs being indexed for a call, and then None when the answer begins."""


class RecordJoiner:
    """Joins the pieces in which a long record is sent. Each piece but the last has `continued` set."""

    def __init__(self) -> None:
        self._unfinished: Record | None = None

    def add(self, piece: Record) -> Record | None:
        """Return the record if this piece completes it. The first piece is extended in place."""
        record = self._unfinished
        if record is None:
            record = piece
        else:
            record.text += piece.text
            record.continued = piece.continued
        if record.continued:
            self._unfinished = record
            return None
        self._unfinished = None
        return record


class _Unpacker(Generic[Item, Summary]):
    """Takes the items, the summary and the coverage out of responses. `field` names the list that holds the items."""

    summary: Summary
    """What the call says of its results as a whole. Set by the time iteration ends."""
    coverage: Coverage
    """What the answer rests on, and what it missed. Set when iteration ends."""

    def __init__(self, responses: Any, field: str | None, on_progress: OnProgress | None) -> None:
        self._responses = responses
        self._field = field
        self._on_progress = on_progress
        self._is_indexing = False
        self._joiner = RecordJoiner()

    def _unpack(self, response: Any) -> Iterator[Item]:
        was_indexing = self._is_indexing
        self._is_indexing = response.HasField("progress")
        if self._on_progress and (was_indexing or self._is_indexing):
            self._on_progress(response.progress if self._is_indexing else None)
        if hasattr(response, "summary") and response.HasField("summary"):
            self.summary = response.summary
        if more_groups := getattr(response, "more_groups", None):
            stats: Any = self.summary
            stats.groups.extend(more_groups)
        if response.HasField("coverage"):
            self.coverage = response.coverage
        if self._field == "records":
            for piece in response.records:
                record: Any = self._joiner.add(piece)
                if record is not None:
                    yield record
        elif self._field:
            yield from getattr(response, self._field)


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
