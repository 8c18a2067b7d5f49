"""Memories of every project: finding, reading and changing them."""

from collections import defaultdict
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from backtrail.async_memory import AsyncMemories
from backtrail.errors import BacktrailError
from backtrail.memory_requests import ChangeOptions, UpdateOptions
from backtrail.v1.memory_pb2 import MemoryFinding
from backtrail.web.addresses import number_in, whole_number
from backtrail.web.backend import backend_of
from backtrail.web.rendering import page

_MEMORIES_A_PAGE = 100
_MOST_HITS = 50
_LARGEST_FORM = 1 << 20
_MASK = "***"


async def listing(request: Request) -> Response:
    memory = _memories(request)
    query = request.query_params.get("q", "").strip()
    if query:
        found = [hit.memory for hit in (await memory.search(query, limit=_MOST_HITS, all_scopes=True)).hits]
    else:
        found = [each async for each in memory.list(all_scopes=True)]
    skipped = number_in(request, "skip", 0)
    return page(
        request,
        "memories/list.html",
        query=query,
        memories=found[skipped : skipped + _MEMORIES_A_PAGE],
        total=len(found),
        skipped=skipped,
        page_size=_MEMORIES_A_PAGE,
    )


async def attention(request: Request) -> Response:
    """Answer with what the doctor finds, which the list need not wait for."""
    findings: dict[str, list[MemoryFinding]] = defaultdict(list)
    for finding in (await _memories(request).doctor(all_scopes=True)).findings:
        findings[finding.kind].append(finding)
    return page(request, "memories/attention.html", findings=findings)


async def show(request: Request) -> Response:
    return await _shown(request)


async def change(request: Request) -> Response:
    """Apply a form. It names the revision that its page showed, so it never overwrites a change unseen."""
    form = await _form(request)
    try:
        await _apply(_memories(request), _id(request), form)
    except BacktrailError as error:
        if error.reason == "MEMORY_REVISION_CONFLICT":
            return await _shown(request, status=409, draft=form)
        if error.reason == "MEMORY_INVALID_ARGUMENT":
            return await _shown(request, status=400, draft=form, refusal=str(error))
        raise
    return RedirectResponse("/memories" if form.get("action") == "forget" else request.url.path, status_code=303)


async def _apply(memory: AsyncMemories, memory_id: int, form: dict[str, str]) -> None:
    seen: ChangeOptions = {"all_scopes": True, "expected_revision": whole_number("revision", form.get("revision", ""))}
    match form.get("action"):
        case "pin" | "unpin" as action:
            await memory.update(memory_id, pinned=action == "pin", **seen)
        case "edit":
            if changes := await _changes(memory, memory_id, form):
                await memory.update(memory_id, **changes, **seen)  # type: ignore[misc]
        case "confirm":
            await memory.confirm(memory_id, **seen)
        case "revert":
            await memory.revert(memory_id, whole_number("to", form.get("to", "")), **seen)
        case "forget":
            await memory.forget(memory_id, **seen)
        case _:
            raise HTTPException(400, "The form names nothing that can be done to a memory.")


async def _changes(memory: AsyncMemories, memory_id: int, form: dict[str, str]) -> UpdateOptions:
    """Return only what was changed. The form holds masked text, which must not replace the stored one by itself."""
    stored = await memory.show(memory_id, all_scopes=True)
    text = form.get("text", "").replace("\r\n", "\n").strip()  # a browser sends every line break as two characters
    tags = form.get("tags", "").replace(",", " ").split()
    changes: UpdateOptions = {}
    if text != stored.text.replace("\r\n", "\n"):
        changes["text"] = text
    if tags != stored.tags:
        changes["tags"] = tags
    return changes


async def _shown(
    request: Request, status: int = 200, draft: dict[str, str] | None = None, refusal: str = ""
) -> Response:
    memories = _memories(request)
    memory = await memories.show(_id(request), all_scopes=True)
    history = [revision async for revision in memories.history(memory.id, all_scopes=True)]
    return page(
        request,
        "memories/memory.html",
        status=status,
        memory=memory,
        history=history[::-1],
        draft=draft if draft and draft.get("action") == "edit" else None,
        is_conflict=status == 409,
        refusal=refusal,
        has_mask=_MASK in memory.text,
    )


async def _form(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LARGEST_FORM:
            raise HTTPException(413, f"A form may have at most {_LARGEST_FORM >> 20} MiB.")
    return dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))


def _id(request: Request) -> int:
    return whole_number("id", request.path_params["id"])


def _memories(request: Request) -> AsyncMemories:
    return backend_of(request).local.memory


ROUTES = [
    Route("/memories", listing),
    Route("/memories/attention", attention),
    Route("/memories/{id}", show),
    Route("/memories/{id}", change, methods=["POST"]),
]
