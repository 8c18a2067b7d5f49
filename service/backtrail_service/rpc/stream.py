"""The shape that all streamed answers share."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from functools import partial
from typing import Any

from backtrail.v1.common_pb2 import Coverage as CoverageMessage
from backtrail.v1.common_pb2 import Progress
from backtrail_service.index import Pack
from backtrail_service.rpc import convert
from backtrail_service.rpc.batches import batched, record_responses
from backtrail_service.rpc.statuses import Context
from backtrail_service.sources.model import Source
from backtrail_service.views import Coverage, Suffices, View, Views


class _CoverageEncoder:
    """Converts coverage. Calls share their list of sources, which may have thousands, so the last is kept encoded."""

    def __init__(self) -> None:
        self._sources: list[Source] = []
        self._encoded = b""

    def __call__(self, covered: Coverage) -> CoverageMessage:
        if covered.sources and covered.sources is not self._sources:
            self._encoded = CoverageMessage(sources=map(convert.source, covered.sources)).SerializeToString()
            self._sources = covered.sources
        message = convert.coverage(covered._replace(sources=[]))
        if covered.sources:
            message.MergeFromString(self._encoded)
        return message


coverage_message = _CoverageEncoder()


class Stream:
    """The responses of one call: progress, then results, then the coverage."""

    view: View

    def __init__(self, context: Context, response: Any) -> None:
        self._context = context
        self._response = response

    async def open(
        self, views: Views, request: Any, may_be_empty: bool = False, suffices: Suffices | None = None
    ) -> View:
        """Open the view that a request asks about, and report the progress of that."""
        scope = convert.to_scope(request.scope, getattr(request, "no_redact", False))
        self.view = await views.open(scope, self.report, may_be_empty, suffices)
        return self.view

    async def send(self, **fields: object) -> None:
        """Send one response. This waits while the caller is behind."""
        await self._context.write(self._response(**fields))

    async def send_all(self, field: str, items: Iterable[Any]) -> None:
        for batch in batched(items):
            await self.send(**{field: batch})

    @property
    def packer(self) -> Pack[list[bytes]]:
        """Serializes a page of records as responses of this call."""
        return partial(record_responses, self._response, self.view.sources)

    async def send_pages(self, pages: AsyncGenerator[list[bytes], None]) -> None:
        async with aclosing(pages):
            async for page in pages:
                for response in page:
                    await self._context.write(response)

    async def close(self, **fields: object) -> None:
        await self.send(coverage=coverage_message(await self.view.full_coverage()), **fields)

    async def report(self, done: int, total: int) -> None:
        await self.send(progress=Progress(done_bytes=done, total_bytes=total))
