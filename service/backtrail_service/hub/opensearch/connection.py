"""Requests to the cluster. Each answer is whole, or else an error: none comes from only some of the shards."""

import asyncio
import base64
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import ujson
from opensearchpy import AsyncOpenSearch, JSONSerializer, exceptions

from backtrail_service.errors import UnavailableError
from backtrail_service.hub.opensearch.settings import VARIABLE, Settings

Json = dict[str, Any]
Result = TypeVar("Result")

PAGE = 5000
"""Hits or buckets in one request, if they have no text."""
_TIMEOUT_S = 60
_PAUSES_S = (0.1, 0.3, 0.6, 1, 2)
"""Before each retry. Together they outlast the promotion of a replica."""
_CONNECTIONS_A_NODE = 32
_BULK_BYTES = 8 << 20
_CONFLICT = 409
_PASSING_STATUSES = (429, 500, 502, 503, 504)


class ClusterError(UnavailableError):
    """The cluster did not do what was asked."""

    def __init__(self, what: str, may_pass: bool = False, kind: str = "") -> None:
        super().__init__(f"the hub's OpenSearch cluster {what}", "CLUSTER_UNAVAILABLE")
        self.may_pass = may_pass
        self.kind = kind
        """The cluster's own name for the error."""


class Write(NamedTuple):
    """One operation of a bulk request."""

    action: str
    """`create`, `index`, `update` or `delete`."""
    target: Json
    """Its `_id`, and any routing and condition."""
    document: Json | None = None

    @classmethod
    def replacing(cls, seen: Json | None, target: Json, document: Json) -> "Write":
        """Return a write that conflicts unless the document is still as it was seen: as this hit, or absent."""
        if seen is None:
            return cls("create", target, document)
        return cls("index", target | _unchanged(seen), document)

    @classmethod
    def deleting(cls, seen: Json, target: Json) -> "Write":
        """Return a deletion that conflicts unless the document is still as it was seen."""
        return cls("delete", target | _unchanged(seen))


class _Serializer(JSONSerializer):
    def loads(self, s: str) -> Any:
        try:
            return ujson.loads(s)
        except ValueError as error:
            raise exceptions.SerializationError(error) from None

    def dumps(self, data: Any) -> Any:
        return data if isinstance(data, bytes) else _encoded(data)


class Cluster:
    """A connection to the nodes, which are tried in turn."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.records = f"{settings.prefix}-records"
        self.sessions = f"{settings.prefix}-sessions"
        self.catalogue = f"{settings.prefix}-catalogue"
        logging.getLogger("opensearch").setLevel(logging.ERROR)  # below that it logs bodies, and so users' text
        logging.getLogger("opensearchpy.trace").disabled = True
        uses_tls = any(url.startswith("https:") for url in settings.urls)
        self._client = AsyncOpenSearch(
            list(settings.urls),
            headers=_authorization(settings),
            ssl_context=settings.tls() if uses_tls else None,
            serializer=_Serializer(),
            timeout=_TIMEOUT_S,
            max_retries=len(settings.urls) - 1,
            retry_on_timeout=True,
            dead_timeout=10,
            maxsize=_CONNECTIONS_A_NODE,
        )

    async def aclose(self) -> None:
        # The client's own `close` misses the nodes that it has marked as dead.
        for node in getattr(self._client.transport, "seed_connections", ()):
            await node.close()

    async def request(self, method: str, path: str, body: Json | None = None, **params: str | int) -> Json:
        """Send a request that is safe to repeat."""
        return await retried(lambda: self.send_once(method, path, body, params))

    async def search(self, index: str, body: Json, **params: str | int) -> Json:
        """Search. Hits are not counted unless the body asks for that."""
        body = {"track_total_hits": False} | body
        return await self.request("POST", f"/{index}/_search", body, allow_partial_search_results="false", **params)

    async def hits(self, index: str, body: Json, **params: str | int) -> list[Json]:
        """Return the hits of one search."""
        found: list[Json] = (await self.search(index, body, **params))["hits"]["hits"]
        return found

    async def pages(self, index: str, body: Json, size: int = PAGE, **params: str | int) -> AsyncIterator[list[Json]]:
        """Yield all hits, a page at a time. The body's `sort` must tell any two of them apart."""
        body = body | {"size": size}
        while hits := await self.hits(index, body, **params):
            yield hits
            if len(hits) < size:
                return
            body["search_after"] = hits[-1]["sort"]

    async def scan(self, index: str, body: Json, size: int = PAGE, **params: str | int) -> AsyncIterator[Json]:
        """Yield the hits of `pages` one by one."""
        async for page in self.pages(index, body, size, **params):
            for hit in page:
                yield hit

    async def buckets(
        self,
        index: str,
        query: Json,
        by: Mapping[str, Json],
        measures: Json | None = None,
        size: int = PAGE,
        **params: str,
    ) -> AsyncIterator[Json]:
        """Yield every bucket of a composite aggregation."""
        composite: Json = {"size": size, "sources": [{name: source} for name, source in by.items()]}
        body = {"size": 0, "query": query, "aggs": {"groups": {"composite": composite, "aggs": measures or {}}}}
        while True:
            groups = (await self.search(index, body, **params))["aggregations"]["groups"]
            for bucket in groups["buckets"]:
                yield bucket
            if len(groups["buckets"]) < size:
                return
            composite["after"] = groups["after_key"]

    async def get(self, index: str, targets: Sequence[Json], **params: str | int) -> dict[str, Json]:
        """Return by id those of the documents that exist, as they are now and without waiting for a refresh."""

        async def get_some(some: Sequence[Json]) -> list[Json]:
            documents: list[Json] = (await self.send_once("POST", f"/{index}/_mget", {"docs": some}, params))["docs"]
            for document in documents:
                if "error" in document:
                    raise _refusal(document["error"]["type"], status=503)
            return documents

        found: dict[str, Json] = {}
        for start in range(0, len(targets), PAGE):
            some = targets[start : start + PAGE]
            found |= {each["_id"]: each for each in await retried(partial(get_some, some)) if each["found"]}
        return found

    async def write(self, index: str, writes: Iterable[Write], **params: str | int) -> set[str]:
        """Store writes durably, each shard's in order. Return the ids of those whose condition failed.

        That includes one which this call itself had stored, before a lost answer made it try again.
        """
        conflicts = set()
        bodies = _bulk_bodies(writes)
        # In a thread, since the writes may be made as they are needed, and a large delta's take a while.
        while body := await asyncio.to_thread(next, bodies, b""):
            conflicts |= await retried(partial(self._bulk, index, body, params))
        return conflicts

    async def refresh(self, *indices: str) -> None:
        """Make all that is stored searchable, on every copy."""
        await self.request("POST", f"/{','.join(indices)}/_refresh")

    async def _bulk(self, index: str, body: bytes, params: Json) -> set[str]:
        # Without `require_alias`, a write to a deleted index would make a new one that lacks our mapping.
        params = params | {"require_alias": "true", "filter_path": "errors,items.*._id,items.*.status,items.*.error"}
        answer = await self.send_once("POST", f"/{index}/_bulk", body, params)
        conflicts = set()
        for item in answer["items"] if answer["errors"] else ():
            (result,) = item.values()
            if result["status"] == _CONFLICT:
                conflicts.add(result["_id"])
            elif "error" in result:
                raise _refusal(result["error"]["type"], result["status"])
        return conflicts

    async def send_once(self, method: str, path: str, body: Json | bytes | None, params: Mapping[str, Any]) -> Json:
        """Send a request to the first node that takes it."""
        try:
            answer = await self._client.transport.perform_request(method, path, params=dict(params), body=body)
        except exceptions.ConnectionTimeout:
            raise ClusterError("did not answer in time") from None
        except exceptions.ConnectionError as error:
            raise ClusterError(f"cannot be reached: {error.error}", may_pass=True) from None
        except exceptions.TransportError as error:
            raise _refusal(_kind_of(error), int(error.status_code)) from None
        except exceptions.SerializationError:
            answer = None
        if not isinstance(answer, dict):
            raise ClusterError(f"did not answer in JSON; check {VARIABLE}")
        if answer.get("timed_out") or answer.get("_shards", {}).get("failed"):
            raise ClusterError("answered from only some of its shards; try again", may_pass=True)
        return answer


async def retried(attempt: Callable[[], Awaitable[Result]]) -> Result:
    """Try again, a few times, after an error that may pass."""
    for pause in _PAUSES_S:
        try:
            return await attempt()
        except ClusterError as error:
            if not error.may_pass:
                raise
        await asyncio.sleep(pause)
    return await attempt()


def _authorization(settings: Settings) -> dict[str, str]:
    """The cluster reads a password as UTF-8, where the client's own `http_auth` would send Latin-1."""
    login = base64.b64encode(f"{settings.user}:{settings.password}".encode(errors="surrogateescape")).decode()
    return {"authorization": f"Basic {login}"} if settings.user else {}


def _unchanged(seen: Json) -> Json:
    return {"if_seq_no": seen["_seq_no"], "if_primary_term": seen["_primary_term"]}


def _kind_of(error: exceptions.TransportError) -> str:
    """Return the name of an error's first cause. Its reason is left out, since that can quote a record."""
    details = error.info.get("error") if isinstance(error.info, dict) else None
    if not isinstance(details, dict):
        return ""
    causes = details.get("root_cause") or [details]
    return str(causes[0].get("type", ""))


def _refusal(kind: str, status: int) -> ClusterError:
    if status in (401, 403) and kind != "cluster_block_exception":
        return ClusterError(f"refused the gateway's credentials (HTTP {status}); check {VARIABLE}_USER and its role")
    if kind == "index_not_found_exception":
        return ClusterError("has lost the hub's indices; restore them, or restart the gateway to begin anew", kind=kind)
    if kind == "cluster_block_exception":
        return ClusterError("blocks requests; its disks may be full, or too few of its nodes up", True, kind)
    return ClusterError(f"answered HTTP {status} {kind}".strip(), status in _PASSING_STATUSES, kind)


def _bulk_bodies(writes: Iterable[Write]) -> Iterator[bytes]:
    body = bytearray()
    for write in writes:
        body += _encoded({write.action: write.target})
        if write.document is not None:
            body += _encoded(write.document)
        if len(body) >= _BULK_BYTES:
            yield bytes(body)
            body.clear()
    if body:
        yield bytes(body)


def _encoded(value: Any) -> bytes:
    """Return a line of JSON. In ASCII, since that can hold the lone surrogates of an undecodable path."""
    return f"{ujson.dumps(value, escape_forward_slashes=False)}\n".encode()
