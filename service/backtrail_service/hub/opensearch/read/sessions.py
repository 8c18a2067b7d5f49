"""Reading sessions."""

from collections.abc import Iterable
from typing import NamedTuple

from backtrail_service.hub.opensearch import ids
from backtrail_service.hub.opensearch.connection import Json
from backtrail_service.hub.opensearch.documents import Kind, Tag
from backtrail_service.hub.opensearch.heads import Head
from backtrail_service.hub.opensearch.indices import LONGEST_KEYWORD
from backtrail_service.hub.opensearch.queries import (
    IN_ORDER,
    Selection,
    all_of,
    any_of,
    column,
    equals,
    naming_file,
    of_kind,
    records_of,
    tagged,
)
from backtrail_service.hub.opensearch.reader import Reader
from backtrail_service.records import Session
from backtrail_service.results import Child, FileUse, SessionName, Whereabouts

BOUNDS = {"first": {"min": {"field": "instant"}}, "last": {"max": {"field": "instant"}}}
_LONGEST_PREFIX = 200
"""The cluster refuses a longer one as too complex."""


class _Messages(NamedTuple):
    written: int = 0
    own: int = 0
    first_instant: int = 0
    last_instant: int = 0


async def listed_heads(reader: Reader, selection: Selection, *tests: Json) -> list[Head]:
    """Return the selected sessions, without the copies that add nothing."""
    heads = await reader.find_heads(all_of(selection.of_heads, *tests))
    return [head for head in heads if not selection.copies.adds_nothing(head.id)]


def newest_first(heads: Iterable[Head]) -> list[Head]:
    return sorted(heads, key=lambda head: (-head.facts.started.instant, head.facts.name, head.facts.path, head.machine))


async def list_sessions(reader: Reader, selection: Selection) -> list[Session]:
    messages = await _count_messages(reader, selection)
    heads = await listed_heads(reader, selection)
    if not selection.where.filters_records:
        return [_session(head, messages.get(head.id, _Messages())) for head in newest_first(heads)]
    with_some = [head for head in heads if head.id in messages]
    return [_session(head, messages[head.id]) for head in newest_first(with_some)]


async def _count_messages(reader: Reader, selection: Selection) -> dict[int, _Messages]:
    selected = all_of(of_kind(Kind.RECORD), selection.of_sessions)
    if selection.where.filters_records:
        selected = selection.of_records
    buckets = reader.cluster.buckets(
        reader.cluster.records,
        all_of(selected, tagged(Tag.COUNTED)),
        by={"session": column("session")},
        measures={"own": {"filter": selection.of_usage, "aggs": BOUNDS}},
    )
    return {
        ids.number(bucket["key"]["session"]): _Messages(
            written=bucket["doc_count"],
            own=bucket["own"]["doc_count"],
            first_instant=int(bucket["own"]["first"]["value"] or 0),
            last_instant=int(bucket["own"]["last"]["value"] or 0),
        )
        async for bucket in buckets
    }


def _session(head: Head, messages: _Messages) -> Session:
    facts = head.facts
    return Session(
        id=head.id,
        source=head.source,
        name=facts.name,
        native_id=facts.native_id,
        agent=facts.agent,
        alias=facts.alias,
        title=facts.title,
        cwd=facts.cwd,
        branch=facts.branch,
        model=facts.model,
        parent=facts.parent,
        relation=facts.relation,
        resume=facts.resume,
        archived=facts.archived,
        path=facts.path,
        size=facts.size,
        mtime_ns=facts.mtime_ns,
        started=facts.started,
        first_instant=messages.first_instant,
        last_instant=messages.last_instant,
        messages=messages.own,
        inherited=messages.written - messages.own,
        invalid=facts.invalid,
        project=head.project,
    )


async def named(reader: Reader, selection: Selection, name: str, by_prefix: bool) -> list[SessionName]:
    tests = [equals(field, name[:LONGEST_KEYWORD]) for field in ("name", "native_id", "alias")]
    if by_prefix:
        tests += [{"prefix": {field: name[:_LONGEST_PREFIX]}} for field in ("name", "native_id")]
    heads = await listed_heads(reader, selection, any_of(*tests))
    heads.sort(key=lambda head: (head.facts.archived, head.machine, head.key))
    exact = (
        [head for head in heads if head.facts.name == name]
        or [head for head in heads if head.facts.native_id == name]
        or [head for head in heads if name and head.facts.alias == name]
    )
    begun = [head for head in heads if head.facts.name.startswith(name) or head.facts.native_id.startswith(name)]
    found = exact or (begun if by_prefix else [])
    return [SessionName(head.id, head.facts.identity, head.facts.name, is_exact=bool(exact)) for head in found]


async def whereabouts(reader: Reader, selection: Selection) -> dict[int, Whereabouts]:
    heads = await reader.find_heads(selection.of_heads)
    heads.sort(key=lambda head: (head.facts.started.instant, head.machine, head.key))
    return {head.id: Whereabouts(head.facts.cwd, head.project) for head in heads}


async def children(reader: Reader, selection: Selection) -> list[Child]:
    return [
        Child(head.id, head.facts.identity, head.facts.parent_identity, head.facts.origin, head.facts.parent)
        for head in await reader.find_heads(all_of(selection.of_heads, equals("is_child", True)))
    ]


async def with_remnants(reader: Reader, session: int) -> list[int]:
    head = (await reader.heads([session])).get(session)
    if head is None:
        return []
    remnants = [each.id for each in await reader.find_heads(equals("log", ids.term(head.log))) if each.facts.remnant_of]
    parts = {session, *remnants}
    if len(parts) == 1:
        return [session]
    query = records_of(parts, tagged(Tag.COUNTED))
    buckets = reader.cluster.buckets(reader.cluster.records, query, {"session": column("session")}, BOUNDS)
    firsts = {ids.number(bucket["key"]["session"]): bucket["first"]["value"] async for bucket in buckets}
    return sorted(parts, key=lambda part: (firsts.get(part, -1), part not in remnants, part))


async def file_uses(reader: Reader, selection: Selection, name: str) -> list[FileUse]:
    query = all_of(of_kind(Kind.RECORD), selection.of_sessions, selection.of_usage, naming_file(name))
    body = {"query": query, "sort": IN_ORDER, "_source": ["session", "files"]}
    uses: dict[tuple[str, str], None] = {}
    async for hit in reader.cluster.scan(reader.cluster.records, body):
        uses[hit["_source"]["session"], "\n".join(hit["_source"]["files"])] = None
    wanted = name.encode().lower()  # as bytes, so that only ASCII changes
    holding = [(session, files) for session, files in uses if wanted in files.encode().lower()]
    return [FileUse(ids.number(session), files.split("\n")) for session, files in holding]
