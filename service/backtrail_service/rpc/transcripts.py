"""The call of LogService that reads a session page by page."""

from backtrail.v1 import transcripts_pb2 as pb
from backtrail_service.query.pages import Entry, page_at, page_of_pointer
from backtrail_service.query.pointers import parse_pointer, with_all_sources
from backtrail_service.rpc import convert
from backtrail_service.rpc.convert import Sources
from backtrail_service.rpc.statuses import Context, reports_errors
from backtrail_service.rpc.stream import Stream
from backtrail_service.views import Views


class TranscriptServicer:
    _views: Views

    @reports_errors
    async def ReadTranscript(self, request: pb.ReadTranscriptRequest, context: Context) -> None:
        stream = Stream(context, pb.ReadTranscriptResponse)
        view = await stream.open(self._views, request, may_be_empty=True)
        pointer = parse_pointer(request.pointer) if request.HasField("pointer") else None
        name = pointer.session if pointer else request.session
        is_known = await view.index.named(view.filter, name, by_prefix=not pointer)
        if not is_known and (wider := with_all_sources(view.scope)):
            view = stream.view = await self._views.open(wider, stream.report, may_be_empty=True)
        cursor = await view.index.cursor()
        if pointer:
            page = await page_of_pointer(view, pointer, request.page_size)
        else:
            page = await page_at(view, name, request.number, request.page_size)
        await stream.send_all("entries", (_entry(each, view.sources) for each in page.entries))
        summary = pb.TranscriptPage(
            session=convert.session(page.session, view.sources) if page.session else None,
            first=page.first,
            total=page.total,
            status=page.status or "",
            pointed_at=page.pointed_at,
            cursor=cursor,
        )
        await stream.close(summary=summary)


def _entry(entry: Entry, sources: Sources) -> pb.TranscriptEntry:
    message = pb.TranscriptEntry(
        record=convert.record(entry.record, sources),
        number=entry.number,
        left_out=entry.left_out,
        cited=entry.is_cited,
        command=entry.command,
        edits=(
            pb.FileEdit(path=each.path, kind=each.kind, old_text=each.old, new_text=each.new) for each in entry.edits
        ),
    )
    if spent := entry.turn_cost:
        message.turn_cost.cost_estimated = spent.cost_estimated
        message.turn_cost.tokens_in = spent.tokens_in + spent.cache_read + spent.cache_write
        message.turn_cost.tokens_out = spent.tokens_out
        message.turn_cost.unpriced_models.extend(sorted(spent.unpriced_models))
    return message
