"""The documents of the records index: records, requests, and what watchers hear of besides.

A value that is empty or zero is left out. A document's `_seq_no` is its change number, unless it has `born`: then it
was written again without being news, and keeps that earlier number.
"""

from enum import StrEnum

from xxhash import xxh3_64_intdigest

from backtrail_service.deltas import PushedClash, PushedRecord, PushedTransition, PushedUsage
from backtrail_service.facts import Outcome, Status
from backtrail_service.hub.opensearch import ids
from backtrail_service.hub.opensearch.connection import Json
from backtrail_service.hub.opensearch.heads import Head
from backtrail_service.hub.opensearch.indices import LONGEST_KEYWORD
from backtrail_service.hub.opensearch.search import fields
from backtrail_service.records import Part, Piece, Pointer, Record, StoredRecord, Time, short_digest
from backtrail_service.results import PRICE_TIERS, RecordId
from backtrail_service.store import call_facts

COST_LOW_BITS = 26
"""A cost is stored in two halves, since the cluster sums in doubles, which are exact only up to 53 bits."""
_MARK_BITS = 36
_KEPT_BY_A_REMOVAL = (
    *("session", "source", "agent", "key", "piece", "place", "line", "number", "digest"),
    *("role", "part", "time", "instant", "tags"),
)


class Kind(StrEnum):
    RECORD = "record"
    REQUEST = "request"
    REMOVAL = "removal"
    """What is left of a record, under the same id."""
    VOID = "void"
    """What is left of a request."""
    TRANSITION = "state"
    CLASH = "clash"


class Tag(StrEnum):
    COUNTED = "counted"
    ECHO = "echo"
    INHERITED = "inherited"
    ENDS_TURN = "ends_turn"
    EDITS = "edits"
    CUT = "cut"
    TIME_GUESSED = "time_guessed"
    COMMAND = "command"
    COMMAND_APART = "command_apart"
    """Its text spells its command otherwise."""
    MAY_MOVE = "may_move"
    FAILED = "failed"
    LONG_PATH = "long_path"
    """One of its files is too long to be indexed."""


def owner_fields(head: Head) -> Json:
    """Return what each document repeats of its session, so that a filter needs no join."""
    return {"session": ids.term(head.id), "source": ids.term(head.source), "agent": head.facts.agent}


def record_document(record: PushedRecord) -> Json:
    document = {
        "kind": Kind.RECORD,
        "key": record.key,
        "piece": record.piece,
        "place": record.place,
        "stamp": record.stamp,
        "change": record.change,
        "digest": record.digest,
        **_content_fields(record.key, record.piece, f"{record.digest} {record.text}", record.inherited),
        "role": record.role[:LONGEST_KEYWORD],
        **_time_fields(record.time),
    }
    optional = {
        "part": record.part,
        "line": record.line,
        "tags": _tags(record),
        "tool": record.tool[:LONGEST_KEYWORD],
        "call_id": record.call_id,
        "model": record.model,
        "files": record.files and record.files.split("\n"),
        "meta": record.meta,
        "outcome": record.outcome,
        "header": record.header,
        "facts": _call_facts(record),
        "size": len(record.text),
        "text": record.text,
    }
    document |= {name: value for name, value in optional.items() if value}
    if record.number >= 0:
        document["number"] = record.number
    return document | fields.values(record)


def request_document(request: PushedUsage) -> Json:
    prompt = request.tokens_in + request.cache_read + request.cache_write
    optional = {
        "tags": [Tag.INHERITED] if request.inherited else [],
        "request_model": request.model[:LONGEST_KEYWORD],
        "provider": request.provider[:LONGEST_KEYWORD],
        "service_tier": request.service_tier[:LONGEST_KEYWORD],
        "tier": next((tier for tier in PRICE_TIERS if prompt > tier), 0),
        "has_cost": int(request.cost > 0),
        "tokens_in": request.tokens_in,
        "tokens_out": request.tokens_out,
        "cache_read": request.cache_read,
        "cache_write": request.cache_write,
        "cache_write_1h": request.cache_write_1h,
        "cost_high": request.cost >> COST_LOW_BITS,
        "cost_low": request.cost % (1 << COST_LOW_BITS),
    }
    tokens = (request.tokens_in, request.tokens_out, request.cache_read, request.cache_write, request.cache_write_1h)
    return {
        "kind": Kind.REQUEST,
        "key": request.key,
        "stamp": request.stamp,
        **_content_fields(request.key, -1, f"{tokens} {request.model}", request.inherited),
        **_time_fields(request.time),
        **{name: value for name, value in optional.items() if value},
    }


def transition_document(transition: PushedTransition) -> Json:
    return {
        "kind": Kind.TRANSITION,
        "change": transition.change,
        "cause": ids.term(transition.key),
        "state": transition.state,
        "detail": transition.detail,
        **_time_fields(transition.time),
    }


def clash_document(clash: PushedClash, head: Head) -> Json:
    return {
        "kind": Kind.CLASH,
        "change": clash.change,
        "path": clash.path,
        "edit": RecordId(head.id, *clash.edit),
        "other_edit": RecordId(ids.session_id(head.machine, clash.other_session), *clash.other_edit),
    }


def removal_document(record: Json, name: str, path: str) -> Json:
    """Return what watchers are told of a record that is gone. It names its session, which may be gone too."""
    kept = {field: record[field] for field in _KEPT_BY_A_REMOVAL if field in record}
    return kept | {"kind": Kind.REMOVAL, "name": name, "path": path}


def change_number(hit: Json) -> int:
    return int(hit["_source"].get("born", hit["_seq_no"]))


def record_id(document: Json) -> RecordId:
    return RecordId(ids.number(document["session"]), document["key"], document["piece"])


def seq_of(document: Json) -> int:
    """Return what pointers call a record's message."""
    return int(document["number" if "number" in document else "place"])


def time_of(document: Json) -> Time:
    return Time(document.get("time", ""), document["instant"])


def outcome_of(document: Json) -> Outcome | None:
    if "outcome" not in document:
        return None
    status, exit_code = document["outcome"]
    return Outcome(Status(status), exit_code)


def to_stored(document: Json, head: Head, is_copy: bool = False) -> StoredRecord:
    record = to_record(document, head.facts.name, head.facts.path)
    record.session_id = head.id
    record.inherited = is_copy
    return StoredRecord(record, document.get("text", "").encode(errors="replace"))


def to_record(document: Json, name: str, path: str) -> Record:
    """Make a record without its text, from its own document or from its removal."""
    tags = document.get("tags", ())
    meta = document.get("meta", {}) | {key: document[key] for key in ("tool", "call_id", "model") if key in document}
    if "files" in document:
        meta["files"] = "\n".join(document["files"])
        meta["access"] = "edit" if Tag.EDITS in tags else "read"
    if Tag.CUT in tags:
        meta["cut"] = "true"
    if Tag.TIME_GUESSED in tags:
        meta["time_guessed"] = "true"
    return Record(
        source=ids.number(document["source"]),
        session=name,
        agent=document["agent"],
        path=path,
        place=document["place"],
        piece=document["piece"],
        line=document.get("line", 0),
        role=document["role"],
        part=Part(document.get("part", Part.MESSAGE)),
        time=time_of(document),
        text="",
        pointer=Pointer(name, seq_of(document), short_digest(document["digest"])),
        meta=meta,
        inherited=False,
        echo=Tag.ECHO in tags,
        counted=Tag.COUNTED in tags,
        ends_turn=Tag.ENDS_TURN in tags,
        outcome=outcome_of(document),
        header=document.get("header", 0),
    )


def _time_fields(time: Time) -> Json:
    written = time.written[:LONGEST_KEYWORD]
    if not time.instant:
        return {"instant": 0, "time": written}
    return {"instant": time.instant, "time": written, "day": written[: len("YYYY-MM-DD")]}


def _tags(record: PushedRecord) -> list[Tag]:
    holds = {
        Tag.COUNTED: record.counted,
        Tag.ECHO: record.echo,
        Tag.INHERITED: record.inherited,
        Tag.ENDS_TURN: record.ends_turn,
        Tag.EDITS: record.edits,
        Tag.CUT: record.is_cut,
        Tag.TIME_GUESSED: record.time.guessed,
        Tag.COMMAND: record.command,
        Tag.COMMAND_APART: record.command not in record.text,
        Tag.MAY_MOVE: "mv " in record.command,
        Tag.FAILED: record.outcome and record.outcome.status is Status.FAILED,
        Tag.LONG_PATH: len(record.files) > LONGEST_KEYWORD // 2,  # the cluster counts an emoji as two
    }
    return [tag for tag, value in holds.items() if value]


def _call_facts(record: PushedRecord) -> str:
    if not (record.command or record.workdir or record.changes):
        return ""
    piece = Piece(Part.TOOL_CALL, record.text, command=record.command, workdir=record.workdir, changes=record.changes)
    return call_facts.encode(piece)


def _content_fields(key: int, piece: int, content: str, inherited: bool) -> Json:
    """Return the hashes by which copies of a session are compared. Equal copies have equal sums of marks."""
    hashed = xxh3_64_intdigest(f"{key} {piece} {content}".encode(errors="replace")) >> 1
    return {"content": hashed, "mark": (hashed + inherited) % (1 << _MARK_BITS)}
