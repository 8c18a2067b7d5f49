"""Citing calls: their sessions, and the prompts that led to them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from backtrail_service.index import Filter
from backtrail_service.query.edits.history import Historian
from backtrail_service.query.excerpts import excerpts
from backtrail_service.records import Record, Session
from backtrail_service.redaction.fields import masked_session
from backtrail_service.results import Call, Prompt, RecordId


class Citation(NamedTuple):
    """Its texts are masked."""

    session: Session
    pointer: str
    time: str
    asked: Record | None
    machine: str


async def cite(historian: Historian, calls: Collection[Call]) -> dict[RecordId, Citation]:
    """Return a citation for each call whose session is still stored."""
    view = historian.view
    session_ids = {call.id.session for call in calls} & historian.sessions.keys()
    sessions = {each: masked_session(replace(historian.sessions[each]), view.masker) for each in session_ids}
    prompts: dict[int, list[Prompt]] = defaultdict(list)
    for prompt in await view.index.prompts(session_ids):
        prompts[prompt.id.session].append(prompt)
    leading = {call.id: _last_before(call, prompts[call.id.session]) for call in calls}
    texts = await excerpts(view, Filter(view.filter.sources), set(leading.values()))
    citations = {}
    for call in calls:
        if session := sessions.get(call.id.session):
            machine = view.sources[session.source].machine
            asked = texts.get(leading[call.id])
            citations[call.id] = Citation(session, str(call.pointer), call.time.written, asked, machine)
    return citations


def _last_before(call: Call, prompts: list[Prompt]) -> RecordId | None:
    earlier = bisect_right(prompts, call.place, key=lambda prompt: prompt.place)
    return prompts[earlier - 1].id if earlier else None
