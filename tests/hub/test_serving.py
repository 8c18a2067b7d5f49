"""What a hub's server does with tokens, pushes and readers. Sessions are pushed by hand, as any client could."""

import json
import signal
from contextlib import closing

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from backtrail import BacktrailError
from backtrail.connection import failure
from backtrail.v1 import hub_pb2 as pb
from backtrail.v1.hub_pb2_grpc import HubServiceStub, TokenServiceStub
from tests.conftest import short_folder
from tests.support.harness import eventually
from tests.support.hubs import Hub, started_hub, unique_name
from tests.support.logs import START_MS, at

SOURCE = pb.PushedSource(name="claude", kind="session", format="jsonl", path="/logs", agent="claude", default_on=True)


def delta(name, text, **record):
    """A new session of one message."""
    identity = abs(hash(name))
    head = pb.SessionHead(source=SOURCE, identity=identity, name=name, native_id=name, agent="claude", path="/logs/s")
    time = pb.LoggedTime(written=at(0), instant=START_MS)
    fields = {"key": 1, "stamp": 1, "change": 1, "place": 1, "number": -1, "digest": identity, "time": time}
    message = pb.PushedRecord(role="user", part="message", text=text, counted=True, **fields | record)
    return pb.SessionDelta(key=name, revision=1, is_last=True, head=head, records=[message])


def send(hub, token, *requests):
    """Push the requests in one stream, and return the responses."""
    with grpc.insecure_channel(hub.address) as channel:
        try:
            return list(HubServiceStub(channel).Push(iter(requests), metadata=[("authorization", f"Bearer {token}")]))
        except grpc.RpcError as error:
            raise failure(error) from None


def machine_with(hub, text, read="own"):
    """Return the name and the token of a new machine that has pushed one session, which has that name too."""
    name = unique_name()
    token = hub.add_token(name, read)
    problem = pb.FileProblem(path=f"/logs/{name}.bad", reason="cannot be read")
    report = pb.MachineReport(sources=[pb.SourceReport(source=SOURCE, files=2, problems=[problem])])
    send(hub, token, pb.PushRequest(deltas=[delta(name, text)], report=report))
    return name, token


def refusal(call):
    with pytest.raises(BacktrailError) as raised:
        call()
    return raised.value


def test_a_token_that_reads_its_own_sees_nothing_of_others(hub):
    other, _ = machine_with(hub, "a zeppelin landed")
    own, token = machine_with(hub, "a balloon landed")
    with hub.client(token) as client:
        found = client.search("landed", fresh=True)
        assert [match.record.machine for match in found] == [own]
        assert other not in str(found.coverage)
        assert [source.machine for source in client.locate().sources] == [own]
        assert "zeppelin" not in str(client.search("zepelin", hints=True).finish().hints.spellings)
        assert refusal(client.read_session(other).finish).code == "NOT_FOUND"
        assert client.open(f"log:{other}#seq=1").finish().status == "gone"
        of_other = refusal(client.sessions(machines=other).finish)
        of_nobody = refusal(client.sessions(machines="nobody").finish)
        assert of_other.code == "PERMISSION_DENIED"
        assert str(of_other) == str(of_nobody)


def test_a_watch_tells_only_of_the_machines_that_its_token_reads(hub):
    own, token = machine_with(hub, "first")
    with hub.client(token) as client:
        cursor = client.now().finish().cursor
        machine_with(hub, "of another")
        send(hub, token, pb.PushRequest(deltas=[delta(f"{own}-2", "second")]))
        assert [event.record.text for event in client.watch(cursor=cursor, timeout=0)] == ["second"]


def test_a_token_that_reads_all_chooses_and_groups_by_machine(hub):
    other, _ = machine_with(hub, "one")
    own, token = machine_with(hub, "two", read="all")
    with hub.client(token) as client:
        found = client.sessions(machines=other, fresh=True)
        assert [session.machine for session in found] == [other]
        assert [(each.machine, each.path) for each in found.coverage.skipped] == [(other, f"/logs/{other}.bad")]
        assert found.coverage.files == 2
        groups = client.stats(by="machine", machines=[own, other]).finish().groups
        assert {group.key: group.messages for group in groups} == {own: 1, other: 1}
        unknown = refusal(client.sessions(machines=f"{other}x").finish)
        assert unknown.reason == "UNKNOWN_MACHINE"
        assert other in str(unknown).partition(";")[2]


def test_a_machine_erases_only_its_own_sessions(hub):
    other, _ = machine_with(hub, "stays")
    _, token = machine_with(hub, "two", read="all")
    send(hub, token, pb.PushRequest(erasures=[other]))
    with hub.client(token) as client:
        assert [record.text for record in client.records(machines=other, fresh=True)] == ["stays"]


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda client: client.search("x", no_redact=True).finish(), "ONLY_MASKED"),
        (lambda client: client.secrets().finish(), "NOT_ON_HUB"),
        (lambda client: client.purge(sessions="x"), "NOT_ON_HUB"),
        (lambda client: client.diagnose().finish(), "NOT_ON_HUB"),
        (lambda client: client.model_status(), "NOT_ON_HUB"),
        (lambda client: client.sessions(paths="logs").finish(), "BAD_PATH"),
        (lambda client: client.sessions(project=".").finish(), "BAD_PATH"),
        (lambda client: client.why("notes.txt").finish(), "NOT_GIVEN"),
        (lambda client: client.recover("notes.txt").finish(), "NOT_GIVEN"),
        (lambda client: client.why_commit("HEAD").finish(), "NOT_GIVEN"),
    ],
)
def test_what_needs_a_disk_or_unmasked_text_is_refused(hub, call, reason):
    with hub.client(hub.add_token(unique_name())) as client:
        assert refusal(lambda: call(client)).reason == reason


@pytest.mark.parametrize(
    "spoil",
    [
        lambda bad: setattr(bad, "key", ""),
        lambda bad: setattr(bad, "revision", 0),
        lambda bad: setattr(bad.head.source, "kind", "diary"),
        lambda bad: setattr(bad.head, "title", "x" * 9000),
        lambda bad: setattr(bad.records[0], "line", 1 << 40),
        lambda bad: setattr(bad.records[0], "part", "aside"),
        lambda bad: setattr(bad.records[0].time, "instant", 1 << 60),
        lambda bad: bad.records.append(bad.records[0]),
        lambda bad: bad.usage.add(key=1, tokens_in=1 << 62),
    ],
)
def test_a_malformed_push_is_refused_whole(hub, spoil):
    name, token = machine_with(hub, "first")
    bad = delta(f"{name}-bad", "bad")
    spoil(bad)
    request = pb.PushRequest(deltas=[delta(f"{name}-good", "good"), bad])
    assert refusal(lambda: send(hub, token, request)).code == "INVALID_ARGUMENT"
    with hub.client(token) as client:
        assert [record.text for record in client.records(fresh=True)] == ["first"]


def test_a_request_over_the_size_limit_is_refused(hub):
    request = pb.PushRequest(deltas=[delta("large", "x" * (32 << 20))])
    error = refusal(lambda: send(hub, hub.add_token(unique_name()), request))
    assert error.code == "RESOURCE_EXHAUSTED"
    assert str(32 << 20) in str(error)


def test_an_announced_request_is_answered_once_and_must_keep_to_its_size(hub):
    token = hub.add_token(unique_name())
    request = pb.PushRequest(deltas=[delta(unique_name(), "word " * 20_000)])
    size = request.ByteSize()
    assert refusal(lambda: send(hub, token, pb.PushRequest(next_bytes=size - 1), request)).reason == "BAD_PUSH"
    assert refusal(lambda: send(hub, token, pb.PushRequest(next_bytes=33 << 20))).reason == "PUSH_TOO_LARGE"
    (response,) = send(hub, token, pb.PushRequest(next_bytes=size), request)
    assert response.revisions == [1]


def test_a_machine_over_its_rate_is_told_when_to_return_and_holds_up_no_other():
    with short_folder() as folder, started_hub(folder, flags=["--push-rate", "0.001"]) as hub:
        token = hub.add_token("ann")
        send(hub, token, pb.PushRequest(deltas=[delta("large", "word " * 200_000)]))
        error = refusal(lambda: send(hub, token, pb.PushRequest(deltas=[delta("next", "more")])))
        assert error.code == "RESOURCE_EXHAUSTED"
        assert error.reason == "RATE_LIMITED"
        assert 600_000 < int(error.details["retry_after_ms"]) < 1_000_000
        (response,) = send(hub, hub.add_token("bob"), pb.PushRequest(deltas=[delta("small", "hello")]))
        assert response.revisions == [1]


def test_a_revocation_ends_open_calls_and_keeps_the_sessions(hub):
    name, token = machine_with(hub, "kept")
    with hub.client(token) as client, client.watch() as events:
        assert hub.run("hub", "token", "revoke", name).returncode == 0
        assert refusal(lambda: next(events)).reason == "REVOKED"
        assert refusal(client.sessions().finish).code == "UNAUTHENTICATED"
    with hub.client(hub.add_token(name)) as client:
        assert [record.text for record in client.records()] == ["kept"]


def test_a_revocation_ends_the_calls_on_another_gateway(hub):
    if not hub.cluster:
        pytest.skip("only OpenSearch has several gateways")
    name, token = machine_with(hub, "first")
    other = Hub(hub.folder, hub.cluster, hub.prefix)
    other.start()
    try:
        with other.client(token) as client, client.watch() as events, hub.tokens() as tokens:
            tokens.revoke(name)
            assert refusal(lambda: next(events)).reason == "REVOKED"
    finally:
        other.stop()


def test_tcp_serves_health_to_all_reflection_with_a_token_and_never_tokens(hub):
    metadata = [("authorization", f"Bearer {hub.add_token(unique_name(), 'all')}")]
    with grpc.insecure_channel(hub.address) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert health.status == health_pb2.HealthCheckResponse.SERVING
        with pytest.raises(grpc.RpcError) as raised:
            ProtoReflectionDescriptorDatabase(channel).get_services()
        assert raised.value.code() is grpc.StatusCode.UNAUTHENTICATED
        with pytest.raises(grpc.RpcError) as raised:
            TokenServiceStub(channel).AddToken(pb.AddTokenRequest(machine="more"), metadata=metadata)
        assert raised.value.code() is grpc.StatusCode.UNIMPLEMENTED


def test_tokens_are_managed_with_or_without_a_running_hub(own_hub):
    own_hub.stop()
    token = own_hub.run("hub", "token", "add", "ann", "--read", "all").stdout.strip()
    own_hub.start()
    assert "has a token already" in own_hub.run("hub", "token", "add", "ann").stderr
    assert "a machine's name is" in own_hub.run("hub", "token", "add", "a b").stderr
    (listed,) = json.loads(own_hub.run("hub", "token", "list", "--json").stdout)["tokens"]
    assert listed["machine"] == "ann"
    assert listed["read"] == "all"
    with own_hub.client(token) as client:
        assert refusal(client.sessions().finish).reason == "NOTHING_PUSHED"
    files = [path for path in own_hub.folder.rglob("*") if path.is_file()]
    assert not [path for path in files if token.encode() in path.read_bytes()]


def test_a_signal_stops_the_hub_cleanly_and_a_watch_goes_on_after_a_restart(own_hub):
    _, token = machine_with(own_hub, "first")
    with own_hub.client(token) as client, closing(client.watch()) as events:
        own_hub.process.send_signal(signal.SIGINT)
        assert own_hub.process.wait() == 0
        assert "Traceback" not in own_hub.log()
        assert not list((own_hub.files / "run").iterdir())
        own_hub.start()
        eventually(lambda: send(own_hub, token, pb.PushRequest(deltas=[delta("later", "second")])))
        assert next(events).record.text == "second"


def test_a_hub_beyond_loopback_needs_tls(tmp_path):
    done = Hub(tmp_path).run("hub", "serve", "--listen", "0.0.0.0:0")
    assert done.returncode == 4
    assert "--tls-cert" in done.stderr
