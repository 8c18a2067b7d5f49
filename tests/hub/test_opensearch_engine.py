"""What the OpenSearch engine promises when several gateways share a cluster, and when requests to it fail."""

import asyncio
import json
import socket
import ssl
import time
import uuid
from contextlib import aclosing
from dataclasses import replace

import pytest
import trustme

from backtrail_service.deltas import (
    PushedClash,
    PushedRecord,
    PushedSource,
    PushedTransition,
    PushedUsage,
    SessionDelta,
    SessionHead,
    Slot,
)
from backtrail_service.errors import InvalidArgumentError, OutOfRangeError, PreconditionError, UnavailableError
from backtrail_service.facts import State
from backtrail_service.hub.engine import Grant
from backtrail_service.hub.opensearch import connection, horizon, ids
from backtrail_service.hub.opensearch.catalogue import Catalogue
from backtrail_service.hub.opensearch.connection import Cluster
from backtrail_service.hub.opensearch.engine import open_engine
from backtrail_service.hub.opensearch.erasing import SECOND_SWEEP_AFTER_S, Eraser
from backtrail_service.hub.opensearch.reader import Reader
from backtrail_service.hub.opensearch.settings import Settings, from_environment
from backtrail_service.index import CallQuery, Filter, Interest
from backtrail_service.records import Part, Time
from backtrail_service.redaction.masking import masker
from backtrail_service.results import CursorRange
from tests.support.bare_machines import new_identity
from tests.support.hubs import Hub, unique_name
from tests.support.proxies import proxy_to

SOURCE = PushedSource("claude", "session", "jsonl", "/logs")
NOON = Time("2026-03-01T12:00:00Z", 1_772_366_400_000)
PLAIN = masker(enabled=False)
REFUSED = (400, b"{}")


@pytest.fixture(scope="module")
def settings(request, tmp_path_factory):
    """Of indices that this module's tests share."""
    if "opensearch" not in (request.config.getoption("--engines") or ""):
        pytest.skip("needs --engines opensearch")
    hub = Hub(tmp_path_factory.getbasetemp(), request.getfixturevalue("cluster_url"))
    yield Settings(tuple(hub.cluster.split(",")), hub.prefix, shards=2)
    hub.delete_indices()


@pytest.fixture
def own_settings(settings):
    """Of indices that do not exist yet. They are deleted with the module's."""
    return replace(settings, prefix=f"{settings.prefix}-{uuid.uuid4().hex[:6]}")


@pytest.fixture(autouse=True)
def _one_quick_retry(monkeypatch):
    monkeypatch.setattr(connection, "_PAUSES_S", (0,))


@pytest.fixture
def proxy(settings):
    with proxy_to(settings.urls[0]) as proxy:
        yield proxy


@pytest.fixture
async def gateway(settings):
    async with open_engine(settings) as engine:
        yield engine


@pytest.fixture
async def other(settings, gateway, proxy):
    """A second gateway, which reaches the cluster through the proxy."""
    async with open_engine(replace(settings, urls=(proxy.url,))) as engine:
        yield engine


def said(key, text, **fields):
    usual = {"piece": 0, "change": key, "place": key, "role": "user", "part": Part.MESSAGE, "time": NOON} | fields
    return PushedRecord(key=key, stamp=hash((text, repr(usual))), text=text, digest=1, counted=True, **usual)


class Machine:
    """A new machine, and how its sessions look through a gateway."""

    def __init__(self):
        self.name = unique_name()
        self.where = Filter((ids.source_id(self.name, SOURCE),))
        self._identity = new_identity()

    def delta(self, base, revision, *records, key="s", source=SOURCE, state=None, **fields):
        identity = self._identity ^ hash(key) % 2**32
        head = SessionHead(source=source, identity=identity, name=key, native_id=key, agent="claude", state=state)
        return SessionDelta(key=key, base=base, revision=revision, head=head, records=list(records), **fields)

    async def push(self, gateway, *arguments, **fields):
        (revision,) = await gateway.inbox.apply(self.name, [self.delta(*arguments, **fields)])
        return revision

    async def texts(self, gateway):
        await gateway.catch_up()
        return [record.text async for page in gateway.index.records(self.where, PLAIN, list) for record in page]

    async def events(self, gateway, cursor):
        through = await gateway.index.cursor()
        events = []
        while cursor != through:
            page = await gateway.index.changes(self.where, CursorRange(cursor, through), Interest(states=True), PLAIN)
            events += page.events
            cursor = page.cursor
        return events

    async def heard(self, gateway, cursor):
        return [(event.change, event.record.text) for event in await self.events(gateway, cursor)]


@pytest.fixture
def ann():
    return Machine()


def hold_back(proxy, index):
    """Refuse writes to an index, as if the gateway had died. Return the list of them, to deliver them late."""
    held = []

    def intercept(path, forward):
        if f"-{index}/_bulk" not in path:
            return forward()
        held.append(forward)
        return REFUSED

    proxy.intercept = intercept
    return held


async def test_gateways_that_start_at_once_are_one_hub(own_settings):
    async def add_token(token_hash):
        async with open_engine(own_settings) as engine:
            return await engine.tokens.add(token_hash, Grant("ann", reads_all=False, created=1))

    assert sorted(await asyncio.gather(*map(add_token, "abc"))) == [False, False, True]


async def test_a_token_holds_and_ends_on_every_gateway(gateway, other, ann):
    grant = Grant(ann.name, reads_all=True, created=1)
    await gateway.tokens.add(ann.name, grant)
    assert await other.tokens.find(ann.name) == grant
    assert await other.tokens.revoke(ann.name)
    assert await gateway.tokens.find(ann.name) is None
    assert not await gateway.tokens.revoke(ann.name)


async def test_indices_of_a_newer_format_are_refused(own_settings):
    async with aclosing(Cluster(own_settings)) as cluster:
        body = {"mappings": {"_meta": {"format": 2}}, "aliases": {cluster.records: {}}}
        await cluster.request("PUT", f"/{cluster.records}-2", body)
        with pytest.raises(PreconditionError, match="format 2, from a newer backtrail"):
            async with open_engine(own_settings):
                pass
        assert list(await cluster.request("GET", f"/{own_settings.prefix}*/_alias")) == [f"{cluster.records}-2"]


async def test_a_watcher_on_one_gateway_is_woken_by_a_push_to_another(gateway, other, ann):
    cursor = await other.index.cursor()
    revision = other.sources_revision
    waiting = asyncio.create_task(other.index.wait_for_changes(cursor, 100))
    await ann.push(gateway, 0, 1, said(1, "one"))
    through = await waiting
    assert other.sources_revision > revision
    page = await other.index.changes(ann.where, CursorRange(cursor, through), Interest(), PLAIN)
    assert [event.record.text for event in page.events] == ["one"]


async def test_each_event_has_a_cursor_to_resume_from_on_any_gateway(gateway, other, ann):
    cursor = await gateway.index.cursor()
    texts = {key: [f"{key}{number}" for number in range(1, 301)] for key in "abcd"}
    for key, own in texts.items():
        await ann.push(gateway, 0, 1, *(said(number, text) for number, text in enumerate(own, 1)), key=key)
    # Written again, but no news.
    await ann.push(gateway, 1, 2, *(said(number, f"a{number}", line=7) for number in range(1, 291)), key="a")
    events = await ann.events(gateway, cursor)
    for key, own in texts.items():
        assert [event.record.text for event in events if event.record.session == key] == own
    for place in (0, 255, 700, 1199):
        rest = await ann.events(other, events[place].cursor)
        assert sorted(event.key for event in rest) == sorted(event.key for event in events[place + 1 :])


async def test_a_delta_that_two_gateways_apply_at_once_is_told_once(gateway, other, ann):
    cursor = await gateway.index.cursor()
    transitions = [PushedTransition(3, 2, NOON, State.DONE, "")]
    pushes = [
        ann.push(each, 0, 1, said(1, "one"), said(2, "two"), transitions=transitions) for each in (gateway, other)
    ]
    assert await asyncio.gather(*pushes) == [1, 1]
    assert await ann.heard(other, cursor) == [("added", "one"), ("added", "two"), ("state", "")]


async def test_a_delta_that_was_cut_off_is_not_acknowledged_and_doubles_nothing(gateway, other, proxy, ann):
    await ann.push(gateway, 0, 1, said(1, "one"), said(2, "two"))
    cursor = await gateway.index.cursor()
    changes = {"removed": [Slot(1, 0)], "transitions": [PushedTransition(5, 3, NOON, State.DONE, "")]}
    hold_back(proxy, "sessions")
    with pytest.raises(UnavailableError):
        await ann.push(other, 1, 2, said(3, "six"), **changes)
    first = await ann.events(gateway, cursor)
    assert [event.change for event in first] == ["removed", "added", "state"]
    assert [held.revision for held in await gateway.inbox.held(ann.name)] == [1]
    assert await ann.push(gateway, 1, 3, said(3, "six"), said(6, "ten"), **changes) == 3
    assert await ann.heard(gateway, first[-1].cursor) == [("added", "ten")]


async def test_a_write_whose_answer_is_lost_is_stored_once(gateway, other, proxy, ann):
    cursor = await gateway.index.cursor()
    lose_next = {}

    def lose_every_other_answer(path, forward):
        answer = forward()
        lose_next[path] = not lose_next.get(path)
        return (503, b"{}") if "_bulk" in path and lose_next[path] else answer

    proxy.intercept = lose_every_other_answer
    assert await ann.push(other, 0, 1, said(1, "one")) == 1
    assert await ann.push(other, 1, 2, said(1, "uno", change=2)) == 2
    assert await ann.heard(gateway, cursor) == [("added", "uno")]


async def test_a_late_write_of_a_dead_gateway_undoes_nothing(gateway, other, proxy, ann):
    await ann.push(gateway, 0, 1, said(1, "one"))
    late = hold_back(proxy, "records")
    stale = (said(1, "stale", change=2), said(3, "gone"))
    with pytest.raises(UnavailableError):
        await ann.push(other, 1, 2, *stale)
    await ann.push(gateway, 1, 2, *stale)
    await ann.push(gateway, 2, 3, said(1, "new", change=4), removed=[Slot(3, 0)])
    cursor = await gateway.index.cursor()
    assert late[0]()[0] == 200
    assert await ann.texts(gateway) == ["new"]
    assert await ann.heard(gateway, cursor) == []


async def test_a_late_write_brings_back_no_erased_session(settings, gateway, other, proxy, ann):
    word = uuid.uuid4().hex
    await ann.push(gateway, 0, 1, said(1, word), transitions=[PushedTransition(2, 1, NOON, State.ASKING, word)])
    late = hold_back(proxy, "records")
    with pytest.raises(UnavailableError):
        await ann.push(other, 1, 2, said(3, word))
    await gateway.inbox.erase(ann.name, ["s"])
    assert late[0]()[0] == 200
    assert await ann.texts(gateway) == []
    assert await gateway.inbox.held(ann.name) == []
    async with aclosing(Cluster(settings)) as cluster:
        await Eraser(Reader(cluster, Catalogue(cluster))).expunge(time.time() + SECOND_SWEEP_AFTER_S + 1)
        query = {"term": {"session": ids.term(ids.session_id(ann.name, "s"))}}
        left = await cluster.hits(f"{cluster.records},{cluster.sessions}", {"query": query, "size": 100})
    assert left
    assert word not in json.dumps(left)


async def test_an_erasure_that_was_cut_off_is_still_owed(gateway, other, proxy, ann):
    await ann.push(gateway, 0, 5, said(1, "one"))
    hold_back(proxy, "records")
    with pytest.raises(UnavailableError):
        await other.inbox.erase(ann.name, ["s"])
    assert await ann.texts(gateway) == []
    assert [held.revision for held in await gateway.inbox.held(ann.name)] == [0]
    assert await ann.push(gateway, 0, 1, said(2, "two")) == 1
    assert await ann.texts(gateway) == ["two"]


async def test_a_record_that_comes_back_is_told_as_removed_and_added(gateway, ann):
    await ann.push(gateway, 0, 9, said(1, "one"))
    cursor = await gateway.index.cursor()
    await gateway.inbox.erase(ann.name, ["s"])
    await ann.push(gateway, 0, 1, said(1, "one"))
    assert await ann.heard(gateway, cursor) == [("removed", ""), ("added", "one")]


async def test_a_transition_stops_quoting_a_message_that_is_gone(gateway, ann):
    cursor = await gateway.index.cursor()
    await ann.push(gateway, 0, 1, said(1, "why?"), transitions=[PushedTransition(2, 1, NOON, State.ASKING, "why?")])
    await ann.push(gateway, 1, 2, removed=[Slot(1, 0)])
    assert [event.standing.detail for event in await ann.events(gateway, cursor) if event.standing] == [""]


async def test_a_state_is_new_only_after_its_transition(gateway, ann):
    session = ids.session_id(ann.name, "s")
    before = await gateway.index.cursor()
    await ann.push(gateway, 0, 1, state=State.DONE, transitions=[PushedTransition(1, 0, NOON, State.DONE, "")])
    after = await gateway.index.cursor()
    assert (await gateway.index.standings([session], before))[session].is_new
    assert not (await gateway.index.standings([session], after))[session].is_new


async def test_a_clash_names_both_edits(gateway, ann):
    await ann.push(gateway, 0, 1, said(1, "edit"), key="first")
    cursor = await gateway.index.cursor()
    await ann.push(gateway, 0, 1, said(2, "edit"), clashes=[PushedClash(3, "/a.py", Slot(2, 0), "first", Slot(1, 0))])
    event = (await ann.events(gateway, cursor))[-1]
    assert event.record.session == "s"
    assert event.clash.earlier.session == "first"


async def test_a_session_takes_its_records_to_another_source_unheard(gateway, ann):
    await ann.push(gateway, 0, 1, said(1, "one"))
    cursor = await gateway.index.cursor()
    renamed = SOURCE._replace(name="renamed")
    await ann.push(gateway, 1, 2, source=renamed)
    assert await ann.texts(gateway) == []
    ann.where = Filter((ids.source_id(ann.name, renamed),))
    assert await ann.texts(gateway) == ["one"]
    assert await ann.heard(gateway, cursor) == []


async def test_bad_foreign_and_old_cursors_are_refused(own_settings, gateway, ann):
    async with open_engine(own_settings) as engine, aclosing(Cluster(own_settings)) as cluster:
        await ann.push(engine, 0, 1, said(1, "one"))
        old = await engine.index.cursor()
        with pytest.raises(InvalidArgumentError, match="no cursor"):
            await engine.index.wait_for_changes("yesterday", 0)
        hub_id = old.partition("-")[0]
        for foreign in (await gateway.index.cursor(), f"{hub_id}-99.99", f"{hub_id}-0"):
            with pytest.raises(OutOfRangeError, match="another store"):
                await engine.index.wait_for_changes(foreign, 0)
        await engine.inbox.erase(ann.name, ["s"])
        recent = await engine.index.cursor()
        for later_s in (100, 200):
            await horizon.forget_old_removals(cluster, own_settings.shards, time.time() + horizon.KEPT_FOR_S + later_s)
        await engine.catch_up()
        with pytest.raises(OutOfRangeError, match="too old"):
            await ann.heard(engine, old)
        assert await ann.heard(engine, recent) == []
        assert await cluster.hits(cluster.records, {}) == []


async def test_large_records_names_sums_and_filters_come_back_whole(gateway, ann):
    text = "é€ " * ((8 << 20) // 6)
    path = f"/{'𝒙' * 20_000}/a*b.py"
    call = said(2**63 - 1, text, place=1, part=Part.TOOL_CALL, files=path, edits=True, call_id="c" * 40_000)
    usage = [PushedUsage(key, 1, NOON, "m", "", "", 1, 0, 0, 0, 0, 2**60 + 1, False) for key in range(3)]
    await ann.push(gateway, 0, 1, call, usage=usage)
    ann.where = Filter((*range(70_000), *ann.where.sources))
    assert await ann.texts(gateway) == [text]
    (found,) = await gateway.index.calls(ann.where, CallQuery(file_name="a*b.py"))
    assert found.id.key == 2**63 - 1
    assert found.edited_files == [path]
    (spending,) = (await gateway.index.counts(ann.where)).spending
    assert spending.cost == 3 * (2**60 + 1)
    assert spending.session == ids.session_id(ann.name, "s")


async def test_hits_and_buckets_go_on_past_a_page(gateway, ann):
    many = range(1, connection.PAGE + 100)
    await ann.push(gateway, 0, 1, *(said(key, "x", part=Part.TOOL_CALL, tool=f"t{key}") for key in many))
    assert len((await gateway.inbox.stamps(ann.name, "s")).records) == len(many)
    assert len(await gateway.index.tool_counts(ann.where)) == len(many)


@pytest.mark.parametrize("flaw", [{"timed_out": True}, {"_shards": {"total": 2, "successful": 1, "failed": 1}}])
async def test_a_partial_answer_is_an_error(other, proxy, ann, flaw):
    def spoil(path, forward):
        status, body = forward()
        return status, json.dumps(json.loads(body) | flaw).encode() if "_search" in path else body

    proxy.intercept = spoil
    with pytest.raises(UnavailableError, match="only some of its shards"):
        await other.index.sessions(ann.where)


async def test_a_gateway_goes_on_while_any_node_answers(settings, gateway, ann):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        dead_node = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        async with open_engine(replace(settings, urls=(dead_node, *settings.urls))) as engine:
            await ann.push(engine, 0, 1, said(1, "one"))
            assert await ann.texts(engine) == ["one"]
        with pytest.raises(UnavailableError, match="cannot be reached"):
            async with open_engine(replace(settings, urls=(dead_node,))):
                pass


async def test_tls_and_a_password_guard_the_cluster(settings, gateway, ann, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("gateway.example").private_key_and_cert_chain_pem.write_to_path(tmp_path / "gateway.pem")
    (tmp_path / "password").write_text("pä:ss\n", encoding="utf-8")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.verify_mode = ssl.CERT_REQUIRED
    authority.configure_trust(tls)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with proxy_to(settings.urls[0], tls, login="hub:pä:ss".encode()) as proxy:
        right = from_environment(
            {
                "BACKTRAIL_OPENSEARCH": proxy.url,
                "BACKTRAIL_OPENSEARCH_PREFIX": settings.prefix,
                "BACKTRAIL_OPENSEARCH_USER": "hub",
                "BACKTRAIL_OPENSEARCH_PASSWORD_FILE": str(tmp_path / "password"),
                "BACKTRAIL_OPENSEARCH_CA": str(tmp_path / "ca.pem"),
                "BACKTRAIL_OPENSEARCH_CERT": str(tmp_path / "gateway.pem"),
            }
        )
        async with open_engine(right) as engine:
            await ann.push(engine, 0, 1, said(1, "one"))
            assert await ann.texts(engine) == ["one"]
        refusals = {
            "refused the gateway's credentials": replace(right, password="wrong"),
            "certificate verify failed": replace(right, ca=""),
            "cannot be reached": replace(right, cert=""),
        }
        for message, wrong in refusals.items():
            with pytest.raises(UnavailableError, match=message):
                async with open_engine(wrong):
                    pass


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"": "localhost:9200"}, "takes URLs"),
        ({"": "http://a:port"}, "takes URLs"),
        ({"": "https://me:secret@a"}, "not in the URL"),
        ({"_PREFIX": "a,*"}, "small letters"),
        ({"_SHARDS": "0"}, "from 1 to"),
        ({"_USER": "me"}, "both or neither"),
        ({"_USER": "me", "_PASSWORD_FILE": "/no/such/file"}, "cannot be read"),
        ({"_CA": "ca.pem"}, "need https"),
    ],
)
def test_settings_that_cannot_work_are_refused(variables, message):
    environment = {f"BACKTRAIL_OPENSEARCH{name}": value for name, value in ({"": "http://a"} | variables).items()}
    with pytest.raises(InvalidArgumentError, match=message):
        from_environment(environment)
