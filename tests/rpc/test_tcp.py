import os
import subprocess
import urllib.request
from contextlib import contextmanager

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from backtrail import AsyncClient, BacktrailError, Client, daemon
from backtrail.v1 import logs_pb2, logs_pb2_grpc
from backtrail.v1.edits_pb2 import GivenFile
from tests.support.harness import PROGRAM, eventually, spawn
from tests.support.logs import CLAUDE, claude


@contextmanager
def serving(home, *flags):
    home.jsonl(f"{CLAUDE}/s.jsonl", [claude("user", "u", "before password=hunter2222 after")])
    with subprocess.Popen([PROGRAM, "serve", *map(str, flags)], stderr=subprocess.DEVNULL) as process:
        try:
            yield eventually(lambda: (found := daemon.find(str(home.data))) and found.pid == process.pid and found)
        finally:
            process.terminate()


def refusal(call):
    with pytest.raises(BacktrailError) as refused:
        list(call())
    return refused.value.code


def test_every_call_but_health_needs_the_token(own):
    own.client.locate()
    with (
        serving(own, "--replace", "--listen", "127.0.0.1:0") as running,
        grpc.insecure_channel(running.listen) as channel,
    ):
        token = own.data / "token"
        assert token.stat().st_mode & 0o777 == 0o600
        assert health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status == 1
        for method in logs_pb2.DESCRIPTOR.services_by_name["LogService"].methods:
            with pytest.raises(grpc.RpcError) as refused:
                next(channel.unary_stream(f"/backtrail.v1.LogService/{method.name}")(b""))
            assert refused.value.code() is grpc.StatusCode.UNAUTHENTICATED
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            next(
                reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo(
                    iter([reflection_pb2.ServerReflectionRequest()])
                )
            )
        assert (
            refusal(lambda: Client(running.listen, token=token.read_text()[:-2]).search("before")) == "UNAUTHENTICATED"
        )
        assert own.run("search", "before", "--address", running.listen, "--token-file", token).returncode == 0
        remote = os.environ | {"BACKTRAIL_ADDRESS": running.listen, "BACKTRAIL_TOKEN": token.read_text()}
        assert spawn("now", env=remote).returncode == 0


@pytest.mark.slow
def test_a_tcp_caller_may_not_unmask_or_change_anything_unless_allowed(own):
    own.configure()
    with serving(own, "--listen", "127.0.0.1:0") as running:
        client = Client(running.listen, token_file=own.data / "token")
        for options in ({"paths": "/etc"}, {"project": "/"}, {"file": "x"}, {"no_redact": True}):
            assert refusal(lambda options=options: client.search("before", **options)) == "PERMISSION_DENIED"
        for reads_the_disk in (client.why, client.why_commit, client.recover):
            assert refusal(reads_the_disk("x").finish) == "PERMISSION_DENIED"
        file = GivenFile(checkout={"top": "/work"}, name="x", content=b"password=hunter2222")
        assert client.why(file).finish().notes == ["lines that hold a secret are given no author"]
        with grpc.insecure_channel(running.listen) as channel, pytest.raises(grpc.RpcError, match="PERMISSION_DENIED"):
            logs_pb2_grpc.LogServiceStub(channel).Locate(
                logs_pb2.LocateRequest(caller={"environment": {"HOME": "/"}}),
                metadata=[("authorization", f"Bearer {(own.data / 'token').read_text().strip()}")],
            )
        assert [match.record.text for match in client.search("after", fresh=True)] == ["before password=*** after"]
        for guess in ("hunter", "password=h", r"(?<=2 )after", "before(?=.*hunter)", r"\*|hunter"):
            assert list(client.search(guess, regex=True)) == []
            assert list(client.search(guess)) == []
        assert list(client.search("hunter2222", ranked=True)) == []
        assert list(client.watch("hunter", cursor=client.now().finish().cursor.split("-")[0] + "-0", timeout=0)) == []
        assert refusal(lambda: client.purge(sessions="s")) == "PERMISSION_DENIED"
        assert refusal(client.install_models) == "PERMISSION_DENIED"
        assert refusal(client.remove_models) == "PERMISSION_DENIED"
        assert refusal(lambda: client.join_hub("127.0.0.1:1", dry_run=True)) == "PERMISSION_DENIED"
        assert refusal(client.push_to_hub) == "PERMISSION_DENIED"
        assert refusal(client.hub_status) == "PERMISSION_DENIED"
        assert refusal(client.leave_hub) == "PERMISSION_DENIED"
        assert refusal(lambda: client.diagnose(repair=True)) == "PERMISSION_DENIED"
        own.client.memory.write("the staging password=hunter2222")
        assert len(client.memory.search("staging").hits) == 0
        assert len(client.memory.search("hunter2222").hits) == 0
        assert refusal(lambda: client.memory.write("x")) == "PERMISSION_DENIED"
        assert refusal(lambda: client.memory.import_file(b"{}")) == "PERMISSION_DENIED"
        own.configure(tcp_may=["purge", "change_memories"])
        client.memory.write("the live password=hunter2222")
        assert len(client.memory.search("live").hits) == 1
        assert len(client.memory.search("hunter2222").hits) == 0
        assert refusal(lambda: client.install("claude")) == "PERMISSION_DENIED"
        assert refusal(client.backup("history.backup").finish) == "PERMISSION_DENIED"
        assert refusal(client.restore("history.backup").finish) == "PERMISSION_DENIED"
        assert refusal(client.import_chats("export.zip").finish) == "PERMISSION_DENIED"
        assert refusal(client.shutdown) == "PERMISSION_DENIED"
        assert refusal(client.uninstall) == "PERMISSION_DENIED"
        assert refusal(client.memory.export) == "PERMISSION_DENIED"
        assert refusal(lambda: client.rebuild_log("s")) == "PERMISSION_DENIED"
        assert "> before password=*** after" in client.handoff("s").finish().text
        assert "only through the local daemon" in own.run("resume", "s", "--address", running.listen).stderr
        assert refusal(lambda: client.memory.recall(tokenizer="t")) == "PERMISSION_DENIED"
        assert len(client.purge(sessions="s")) == 1


@pytest.mark.slow
async def test_tls_needs_both_a_client_certificate_and_the_token(own):
    authority = trustme.CA()
    ca = own.write("ca.pem", authority.cert_pem.bytes())
    server, caller = (
        own.write(f"{name}.pem", authority.issue_cert(name).private_key_and_cert_chain_pem.bytes())
        for name in ("127.0.0.1", "caller.example.org")
    )
    with serving(
        own, "--listen", "127.0.0.1:0", "--tls-cert", server, "--tls-key", server, "--tls-client-ca", ca
    ) as running:
        token = own.data / "token"
        async with AsyncClient(running.listen, token_file=token, ca=ca, cert=caller, key=caller) as client:
            assert (await client.stats().finish()).totals.messages == 1
        for credentials in ({}, {"ca": ca}):
            assert refusal(Client(running.listen, token_file=token, **credentials).sessions) == "UNAVAILABLE"
        assert refusal(Client(running.listen, ca=ca, cert=caller, key=caller).sessions) == "UNAUTHENTICATED"


@pytest.mark.slow
def test_beyond_loopback_it_refuses_to_start_without_tls(own):
    done = spawn("serve", "--listen", "0.0.0.0:0")
    assert done.returncode == 4
    assert "needs --tls-cert" in done.stderr


@pytest.mark.slow
def test_loopback_tcp_can_stand_in_for_the_socket(own):
    os.environ["BACKTRAIL_TRANSPORT"] = "tcp"
    own.jsonl("logs/s.jsonl", [claude("user", "u", "hello")])
    assert own.search("hello", paths="logs") == ["hello"]
    address = own.json("daemon", "status")["address"]
    assert address.startswith("127.0.0.1:")
    assert refusal(Client(address).sessions) == "UNAUTHENTICATED"


@pytest.mark.slow
def test_metrics_count_calls_and_log_files(own):
    with serving(own, "--metrics", 0) as running:
        own.search("before")
        page = eventually(
            lambda: "Search" in (text := urllib.request.urlopen(running.metrics).read().decode()) and text
        )
    assert 'backtrail_calls_total{method="Search",status="OK"} 1.0' in page
    assert "backtrail_log_files 1.0" in page
