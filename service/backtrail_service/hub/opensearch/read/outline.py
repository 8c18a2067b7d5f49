"""The course of a session, read without its text."""

from collections.abc import Collection
from operator import itemgetter

from backtrail_service.hub.opensearch import ids
from backtrail_service.hub.opensearch.connection import Json
from backtrail_service.hub.opensearch.documents import Kind, Tag, record_id, seq_of
from backtrail_service.hub.opensearch.queries import (
    HAS_TEXT,
    IN_ORDER,
    Selection,
    all_of,
    among,
    among_ids,
    any_of,
    column,
    equals,
    of_kind,
    records_of,
    tagged,
    within,
)
from backtrail_service.hub.opensearch.reader import Reader
from backtrail_service.records import Part
from backtrail_service.results import Citable, Ending, LoggedClash, Prompt, RecordId, Step

_IS_STEP = any_of(
    among("part", (Part.MESSAGE, Part.TOOL_CALL, Part.TOOL_RESULT, Part.REASONING)), tagged(Tag.ENDS_TURN)
)
_OUTLINE = ["session", "key", "piece", "place", "number", "digest", "part", "role", "tags", "time", "instant"]
_ENDINGS_A_PAGE = 1000


def speaker_of(document: Json) -> str:
    """Return the role of a message, and nothing for any other part."""
    return str(document["role"]) if document.get("part") == Part.MESSAGE else ""


async def steps(reader: Reader, selection: Selection, session: int) -> list[Step]:
    documents = await _outline(reader, records_of([session], _IS_STEP, selection.of_usage), "tool", "files")
    return [
        Step(
            id=record_id(document),
            asks=speaker_of(document) == "user",
            answers=speaker_of(document) == "assistant",
            ends_turn=Tag.ENDS_TURN in document.get("tags", ()),
            tool=document.get("tool", "") if document.get("part") == Part.TOOL_CALL else "",
            files="\n".join(document.get("files", ())),
            edits=Tag.EDITS in document.get("tags", ()),
            seq=seq_of(document),
            digest=document["digest"],
            time=document["time"],
            instant=document["instant"],
        )
        for document in documents
    ]


async def endings(reader: Reader, sessions: Collection[int]) -> dict[int, Ending]:
    buckets = reader.cluster.buckets(
        reader.cluster.records,
        records_of(sessions, _IS_STEP),
        by={name: column(name) for name in ("session", "part", "role")},
        measures={
            "last": {"top_hits": {"size": 1, "sort": [{"place": "desc"}, {"piece": "desc"}], "_source": _OUTLINE}},
            "ends": {"filter": tagged(Tag.ENDS_TURN)},
        },
        size=_ENDINGS_A_PAGE,
    )
    found: dict[int, Ending] = {}
    lasts = []
    async for bucket in buckets:
        ending = found.setdefault(ids.number(bucket["key"]["session"]), Ending())
        if bucket["ends"]["doc_count"]:
            ending.marks_turns = True
        lasts.append(bucket["last"]["hits"]["hits"][0]["_source"])
    for document in sorted(lasts, key=lambda each: (each["place"], each["piece"])):
        record = record_id(document)
        ending = found[record.session]
        ending.last = record
        ending.last_instant = document["instant"]
        ending.last_ends_turn = Tag.ENDS_TURN in document.get("tags", ())
        if speaker_of(document) == "user":
            ending.asked = record
            ending.is_answered = False
        elif speaker_of(document) == "assistant":
            ending.answered = record
            ending.is_answered = True
    return found


async def prompts(reader: Reader, sessions: Collection[int]) -> list[Prompt]:
    query = records_of(sessions, equals("part", Part.MESSAGE), equals("role", "user"))
    return [Prompt(record_id(document), document["place"]) for document in await _outline(reader, query)]


async def citable(reader: Reader, sessions: Collection[int]) -> list[Citable]:
    documents = await _outline(reader, records_of(sessions, HAS_TEXT))
    return [Citable(record_id(each), each["place"], seq_of(each), each["digest"]) for each in documents]


async def clashes(reader: Reader, sessions: Collection[int]) -> list[LoggedClash]:
    body = {"query": all_of(of_kind(Kind.CLASH), among_ids("session", sessions)), "sort": ["session", "_seq_no"]}
    documents = [hit["_source"] async for hit in reader.cluster.scan(reader.cluster.records, body)]
    documents.sort(key=itemgetter("change"))
    return [LoggedClash(each["path"], RecordId(*each["edit"]), RecordId(*each["other_edit"])) for each in documents]


async def last_instants(reader: Reader, sessions: Collection[int], not_after: int) -> dict[int, int]:
    is_dated = any_of(within("instant", lt=0), within("instant", gt=0))
    buckets = reader.cluster.buckets(
        reader.cluster.records,
        records_of(sessions, is_dated, within("instant", lte=not_after)),
        by={"session": column("session")},
        measures={"last": {"max": {"field": "instant"}}},
    )
    return {ids.number(bucket["key"]["session"]): int(bucket["last"]["value"]) async for bucket in buckets}


async def _outline(reader: Reader, query: Json, *more_fields: str) -> list[Json]:
    body = {"query": query, "sort": IN_ORDER, "_source": [*_OUTLINE, *more_fields]}
    return [hit["_source"] async for hit in reader.cluster.scan(reader.cluster.records, body)]
