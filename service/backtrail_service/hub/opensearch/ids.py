"""Ids. Each is a hash of names, so that all gateways agree on it without asking one another."""

from hashlib import blake2b

from backtrail_service.deltas import PushedSource
from backtrail_service.hub.opensearch.connection import Json
from backtrail_service.results import RecordId


def session_id(machine: str, key: str) -> int:
    return _hash(machine, key)


def source_id(machine: str, source: PushedSource) -> int:
    return _hash(machine, source.name, source.path)


def term(number: int) -> str:
    """Spell an id as documents hold it. These sort as the numbers do."""
    return f"{number:016x}"


def number(spelled: str) -> int:
    """Undo `term`."""
    return int(spelled, 16)


def target(session: int, name: str) -> Json:
    """Return the id and routing of one of a session's documents. They all lie in one shard."""
    routing = term(session)
    return {"_id": f"{routing}-{name}", "routing": routing}


def record_target(record: RecordId) -> Json:
    return target(record.session, f"{record.key:x}-{record.piece:x}")


def request_target(session: int, key: int) -> Json:
    return target(session, f"u{key:x}")


def event_target(session: int, kind: str, change: int) -> Json:
    """For a transition or a clash, by its machine's change number."""
    return target(session, f"{kind}{change:x}")


def target_of(hit: Json) -> Json:
    return {"_id": hit["_id"], "routing": hit["_routing"]}


def _hash(*names: str) -> int:
    """Return 63 bits. The hash is a strong one, so that no machine can choose a key that lands on another's id."""
    digest = blake2b("\0".join(names).encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest) >> 1
