"""What led up to the end of a turn, and what came of it."""

from typing import NamedTuple

from backtrail_service.facts import State
from backtrail_service.hub.opensearch import ids
from backtrail_service.hub.opensearch.connection import Json
from backtrail_service.hub.opensearch.documents import Kind, Tag, record_id
from backtrail_service.hub.opensearch.queries import (
    IN_ORDER,
    all_of,
    among,
    any_of,
    equals,
    of_kind,
    records_of,
    tagged,
    within,
)
from backtrail_service.hub.opensearch.read.outline import speaker_of
from backtrail_service.hub.opensearch.reader import Reader
from backtrail_service.records import Part
from backtrail_service.redaction.fields import masked_detail
from backtrail_service.redaction.masking import Masker
from backtrail_service.results import RecordId, Standing

_STEPS = (Part.MESSAGE, Part.TOOL_CALL, Part.REASONING)
_PAGE = 50


class TurnEnd(NamedTuple):
    is_repeat: bool
    """It is no step of its own, and the turn had ended already."""
    answer: RecordId | None = None
    """The last thing that the assistant said in the turn, unless that is the end itself."""


async def turn_end_at(reader: Reader, end: Json) -> TurnEnd:
    """Look back from a record that ends a turn."""
    if speaker_of(end) in ("assistant", "user"):
        return TurnEnd(is_repeat=False)
    is_step = end.get("part") in _STEPS and end["role"] != "system"
    is_earlier = any_of(
        within("place", lt=end["place"]), all_of(equals("place", end["place"]), within("piece", lt=end["piece"]))
    )
    body = {
        "query": records_of(
            [ids.number(end["session"])], is_earlier, any_of(among("part", _STEPS), tagged(Tag.ENDS_TURN))
        ),
        "sort": [{field: "desc"} for field in IN_ORDER],
        "_source": [*IN_ORDER, "part", "role", "tags"],
    }
    is_adjacent = True
    async for hit in reader.cluster.scan(reader.cluster.records, body, _PAGE, routing=end["session"]):
        document = hit["_source"]
        if Tag.ENDS_TURN in document.get("tags", ()):
            return TurnEnd(is_repeat=is_adjacent and not is_step)
        if speaker_of(document) == "assistant":
            return TurnEnd(is_repeat=False, answer=record_id(document))
        if speaker_of(document) == "user":
            break
        is_adjacent = False
    return TurnEnd(is_repeat=False)


async def standing_after(reader: Reader, end: Json, masker: Masker) -> Standing | None:
    """Return the state to which a record's message led, if it changed the state."""
    if "led_to" in end:
        state, detail = end["led_to"]
        return Standing(State(state), masked_detail(detail, masker))
    query = all_of(of_kind(Kind.TRANSITION), equals("session", end["session"]), equals("cause", ids.term(end["key"])))
    body = {"query": query, "sort": [{"_seq_no": "desc"}], "size": 1}
    for hit in await reader.cluster.hits(reader.cluster.records, body, routing=end["session"]):
        return Standing(State(hit["_source"]["state"]), masked_detail(hit["_source"]["detail"], masker))
    return None
