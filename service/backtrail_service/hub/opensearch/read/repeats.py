"""Telling watchers once of what two machines push of one session.

They go by which copy came first. Going by rank would tell twice, whenever the copy that lagged caught up and took it.
"""

from collections.abc import Sequence

from backtrail_service.hub.opensearch import ids
from backtrail_service.hub.opensearch.connection import Json
from backtrail_service.hub.opensearch.documents import Kind, Tag
from backtrail_service.hub.opensearch.heads import Head
from backtrail_service.hub.opensearch.reader import Reader
from backtrail_service.index import Filter
from backtrail_service.results import RecordId

_COMPARED = "kind,session,content,arrived,tags"


async def repeats(reader: Reader, where: Filter, hits: Sequence[Json], heads: dict[int, Head]) -> set[str]:
    """Return the ids of the records that another copy in the filter had first, and of the transitions they caused."""
    rivals = {session: _rivals(reader, where, head) for session, head in heads.items()}
    compared: dict[str, list[Json]] = {}
    for hit in hits:
        record = _record_of(hit["_source"])
        if record and rivals.get(record.session):
            sessions = [record.session, *rivals[record.session]]
            compared[hit["_id"]] = [ids.record_target(record._replace(session=each)) for each in sessions]
    targets = [target for each in compared.values() for target in each]
    found = await reader.cluster.get(reader.cluster.records, targets, _source_includes=_COMPARED)
    documents = {name: hit["_source"] for name, hit in found.items() if hit["_source"]["kind"] == Kind.RECORD}
    return {
        name
        for name, (own, *others) in compared.items()
        if any(_came_first(documents.get(other["_id"]), documents.get(own["_id"])) for other in others)
    }


def with_all_copies(reader: Reader, where: Filter) -> Filter:
    """Add to a filter's sessions their other copies, since any of them may be the first to bring a record."""
    if where.sessions is None:
        return where
    sessions = set(where.sessions)
    for group in reader.catalogue.groups.values():
        selected = [member for member in group.members if member.session in sessions]
        sessions.update(each.session for each in group.members if any(each.log != one.log for one in selected))
    return where.only(sessions)


def _rivals(reader: Reader, where: Filter, head: Head) -> list[int]:
    group = reader.catalogue.groups.get(head.facts.identity)
    members = group.members if group else ()
    return [member.session for member in members if member.log != head.log and member.source in where.sources]


def _record_of(document: Json) -> RecordId | None:
    """Return a record's id, or that of the first record of the message that caused a transition."""
    if document["kind"] == Kind.RECORD:
        return RecordId(ids.number(document["session"]), document["key"], document["piece"])
    if document["kind"] == Kind.TRANSITION:
        return RecordId(ids.number(document["session"]), ids.number(document["cause"]), 0)
    return None


def _came_first(other: Json | None, own: Json | None) -> bool:
    if other is None or own is None or other["content"] != own["content"] or Tag.INHERITED in other.get("tags", ()):
        return False
    return (other["arrived"], other["session"]) < (own["arrived"], own["session"])
