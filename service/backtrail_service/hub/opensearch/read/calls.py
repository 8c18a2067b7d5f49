"""Reading what tool calls did."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from backtrail_service.hub.opensearch import ids
from backtrail_service.hub.opensearch.connection import Json
from backtrail_service.hub.opensearch.documents import Kind, Tag, outcome_of, record_id, seq_of, time_of
from backtrail_service.hub.opensearch.heads import Head
from backtrail_service.hub.opensearch.queries import (
    IN_ORDER,
    Selection,
    all_of,
    any_of,
    equals,
    naming_file,
    of_kind,
    records_of,
    tagged,
)
from backtrail_service.hub.opensearch.reader import Reader
from backtrail_service.hub.opensearch.search.required import may_hold
from backtrail_service.index import CallQuery
from backtrail_service.matching.matchers import Literal
from backtrail_service.records import Part, Pointer, short_digest
from backtrail_service.results import Call, RecordId
from backtrail_service.store import call_facts

_NEWEST_FIRST = [{field: "desc"} for field in ("instant", *IN_ORDER)]
_PAGE = 1000


async def find_calls(reader: Reader, selection: Selection, wanted: CallQuery) -> list[Call]:
    body = {"query": _query(selection, wanted), "sort": _NEWEST_FIRST, "_source": ["size"]}
    is_sifted = wanted.text or wanted.file_name
    size = _PAGE if is_sifted or not wanted.limit else min(wanted.limit, _PAGE)
    calls: list[Call] = []
    call_ids: dict[RecordId, str] = {}
    async for page in reader.cluster.pages(reader.cluster.records, body, size):
        async for hits in reader.whole(page):
            documents = [hit["_source"] for hit in hits if hit["_source"]["kind"] == Kind.RECORD]
            heads = await reader.heads(ids.number(document["session"]) for document in documents)
            calls += await asyncio.to_thread(_fitting, documents, heads, wanted)
            call_ids |= {
                record_id(each): each.get("call_id", "") for each in documents if Tag.FAILED in each.get("tags", ())
            }
        if wanted.limit and len(calls) >= wanted.limit:
            del calls[wanted.limit :]
            break
    failed = [call for call in calls if call.id in call_ids]
    results = await _failed_results(reader, {call.id.session for call in failed})
    failures = {}
    for call in failed:
        answers = results[call.id.session, call_ids[call.id]]
        later = (record_id(each) for each in answers if (each["place"], each["piece"]) > (call.place, call.id.piece))
        failures[call.id] = next(later, None)
    return [call._replace(failure=failures.get(call.id)) for call in calls]


def _query(selection: Selection, wanted: CallQuery) -> Json:
    if wanted.failed_only:
        tests = [tagged(Tag.COMMAND), tagged(Tag.FAILED)]
    elif wanted.moves_only:
        tests = [tagged(Tag.MAY_MOVE)]
    elif wanted.commands_only or wanted.text:
        tests = [tagged(Tag.COMMAND)]
    else:
        tests = [any_of(tagged(Tag.COMMAND), tagged(Tag.EDITS))]
    if wanted.text:
        tests.append(any_of(may_hold(Literal(wanted.text).required), tagged(Tag.COMMAND_APART)))
    if wanted.file_name:
        tests += [tagged(Tag.EDITS), naming_file(wanted.file_name)]
    unwanted = [] if selection.where.echoes else [tagged(Tag.ECHO)]
    return all_of(of_kind(Kind.RECORD), selection.of_sessions, selection.of_usage, *tests, but=unwanted)


def _fitting(documents: Sequence[Json], heads: dict[int, Head], wanted: CallQuery) -> list[Call]:
    matcher = Literal(wanted.text)
    calls = []
    for document in documents:
        head = heads.get(ids.number(document["session"]))
        if head and wanted.file_name in "\n".join(document.get("files", ())):
            call = _call(document, head)
            if not wanted.text or matcher.matches(call.command.encode()):
                calls.append(call)
    return calls


def _call(document: Json, head: Head) -> Call:
    facts = call_facts.decode(document.get("facts", ""), document.get("text", ""))
    tags = document.get("tags", ())
    return Call(
        id=record_id(document),
        pointer=Pointer(head.facts.name, seq_of(document), short_digest(document["digest"])),
        place=document["place"],
        time=time_of(document)._replace(guessed=Tag.TIME_GUESSED in tags),
        tool=document.get("tool", ""),
        cwd=head.facts.cwd,
        workdir=facts.workdir,
        command=facts.command,
        changes=facts.changes,
        edited_files=document.get("files", []) if Tag.EDITS in tags else [],
        outcome=outcome_of(document),
    )


async def _failed_results(reader: Reader, sessions: set[int]) -> dict[tuple[int, str], list[Json]]:
    """Return the failed results of these sessions, in order, by session and call id."""
    results: dict[tuple[int, str], list[Json]] = defaultdict(list)
    if sessions:
        query = records_of(sessions, equals("part", Part.TOOL_RESULT), tagged(Tag.FAILED))
        body = {"query": query, "sort": IN_ORDER, "_source": [*IN_ORDER, "call_id"]}
        async for hit in reader.cluster.scan(reader.cluster.records, body):
            document = hit["_source"]
            results[ids.number(document["session"]), document.get("call_id", "")].append(document)
    return results
