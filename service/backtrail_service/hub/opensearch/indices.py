"""The three indices, and making them.

Only what is filtered, sorted or aggregated is mapped; the rest of a document lies in its source alone. Ids are
keywords, since aggregations would round 63-bit numbers.
"""

from backtrail_service.errors import PreconditionError
from backtrail_service.hub.opensearch.connection import Cluster, ClusterError, Json
from backtrail_service.hub.opensearch.search import fields

FORMAT = 1
LONGEST_KEYWORD = 8000
"""In characters. Lucene refuses a term of over 32,766 bytes."""
SPENT = ("tokens_in", "tokens_out", "cache_read", "cache_write", "cache_write_1h", "cost_high", "cost_low")

_FILTERED = {"type": "keyword", "doc_values": False, "ignore_above": LONGEST_KEYWORD}
_GROUPED = {"type": "keyword", "index": False}
_FILTERED_AND_GROUPED = {"type": "keyword"}
_NUMBER = {"type": "long", "index": False}
_FILTERED_NUMBER = {"type": "long"}

_RECORDS = {
    "kind": _FILTERED,
    "session": _FILTERED_AND_GROUPED,
    "source": _FILTERED,
    "agent": _FILTERED,
    "role": _FILTERED_AND_GROUPED,
    "part": _FILTERED_AND_GROUPED,
    "tags": _FILTERED,
    "files": _FILTERED,
    "cause": _FILTERED,
    "key": _NUMBER,
    "place": _NUMBER,
    "piece": _NUMBER,
    "mark": _NUMBER,
    "instant": _FILTERED_NUMBER,
    "born": _FILTERED_NUMBER,
    "removed_at": _FILTERED_NUMBER,
    **dict.fromkeys(("time", "day", "tool", "request_model", "provider", "service_tier"), _GROUPED),
    **dict.fromkeys(("tier", "has_cost", *SPENT), _NUMBER),
}
_SESSIONS = {
    "session": _FILTERED_AND_GROUPED,
    **dict.fromkeys(("status", "machine", "source", "agent", "name", "native_id", "alias", "identity"), _FILTERED),
    "log": _FILTERED,
    "is_child": {"type": "boolean", "doc_values": False},
    "invalid": _FILTERED_NUMBER,
    "sweep_at": _FILTERED_NUMBER,
}
_CATALOGUE = {"kind": _FILTERED, "hash": _FILTERED}


async def ensure_indices(cluster: Cluster) -> int:
    """Make the indices that are missing, and refuse those of another format. Return the records' number of shards.

    Any number of gateways may do this at once.
    """
    shards = cluster.settings.shards
    # Without this, expunging skips a segment of which under a tenth is deleted.
    common: Json = {"merge.policy.expunge_deletes_allowed": 0}
    if cluster.settings.replicas is None:
        common |= {"auto_expand_replicas": "0-1"}
    else:
        common |= {"number_of_replicas": cluster.settings.replicas}
    bodies = {
        cluster.catalogue: _body(common | {"number_of_shards": 1}, _CATALOGUE),
        cluster.sessions: _body(common | {"number_of_shards": max(shards // 8, 1)}, _SESSIONS),
        cluster.records: _body(common | {"number_of_shards": shards} | fields.SETTINGS, _RECORDS | fields.MAPPING),
    }
    missing = [alias for alias in bodies if not await _exists(cluster, alias)]
    for alias in missing:
        try:
            await cluster.request("PUT", f"/{alias}-{FORMAT}", bodies[alias] | {"aliases": {alias: {}}})
        except ClusterError as error:
            if error.kind != "resource_already_exists_exception":
                raise
    await cluster.request("GET", f"/_cluster/health/{','.join(bodies)}", wait_for_status="yellow")
    (stored,) = (await cluster.request("GET", f"/{cluster.records}/_settings")).values()
    return int(stored["settings"]["index"]["number_of_shards"])


def _body(settings: Json, properties: Json) -> Json:
    return {"settings": settings, "mappings": {"_meta": {"format": FORMAT}, "dynamic": False, "properties": properties}}


async def _exists(cluster: Cluster, alias: str) -> bool:
    found = await cluster.request("GET", f"/{alias}/_mapping", ignore_unavailable="true")
    for name, index in found.items():
        version = index["mappings"].get("_meta", {}).get("format")
        if not isinstance(version, int):
            raise PreconditionError(f"the index {name} is not a hub's; choose another BACKTRAIL_OPENSEARCH_PREFIX")
        if version > FORMAT:
            raise PreconditionError(f"the index {name} has format {version}, from a newer backtrail; upgrade to use it")
    return bool(found)
