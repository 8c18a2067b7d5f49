"""`--hub` from a checkout at another path than the one in which the sessions ran."""

import json
import shutil
import subprocess
from contextlib import closing

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client as McpClient

from backtrail import AsyncClient, BacktrailError, Client, daemon
from backtrail.connection import Connection
from backtrail.endpoint import Endpoint
from backtrail.mcp.server import build_server
from backtrail.v1.checkouts_pb2 import DescribeCheckoutRequest
from backtrail.v1.checkouts_pb2_grpc import CheckoutServiceStub
from tests.support.editing import commit, git, log_session, shell, write
from tests.support.harness import PROGRAM, eventually
from tests.support.hubs import push, unique_name

SECRET = "hunter2222"
CART = f"def total():\n    return 42\npassword = '{SECRET}'\n"


@pytest.fixture
def machine(own, hub, monkeypatch):
    """A machine that has pushed a session in a repository, and one outside. It then stands in another checkout."""
    name = unique_name()
    first = own.path / "shop"
    commit(first, "Add total", {"cart.py": CART}, 5)
    git(first, "remote", "add", "origin", "git@example.com:acme/shop.git")
    log_session(own, "writer", 0, write(first / "cart.py", CART), cwd=first)
    log_session(own, "outsider", 0, shell("echo total"))
    hub.join(own, name)
    push(own)
    monkeypatch.chdir(shutil.move(first, own.path / "elsewhere"))
    return name


def test_commands_find_the_repository_at_another_path(own, machine):
    def ask(*arguments):
        done = own.run(*arguments, "--hub", "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    (match,) = ask("search", "total", "--project", ".")["matches"]
    assert match["session"] == "writer"
    assert match["machine"] == machine
    assert [row["session"] for row in ask("scan", "--file", "./cart.py")["rows"]] == ["writer"]
    assert [line["machine"] for line in ask("why", "cart.py")["lines"]] == [machine] * 3
    assert [each["session"] for each in ask("why", "--commit", "HEAD")["sessions"]] == ["writer"]
    assert "return 42" in ask("recover", "cart.py")["text"]
    assert [group["key"] for group in ask("stats", "--by", "machine")["groups"]] == [machine]
    shown = own.run("why", "cart.py", "--hub")
    assert f"claude@{machine}" in shown.stdout
    assert "--around 3 --hub" in shown.stderr
    with Client(hub=True) as client, client.watch(project=".", timeout=0) as events:
        assert not list(events)


def test_mcp_asks_the_hub_and_keeps_memories_here(machine):
    async def ask():
        async with (
            AsyncClient(hub=True) as client,
            AsyncClient() as local,
            McpClient(build_server(client, for_memory=local)) as agent,
        ):
            why = await agent.call_tool("why", {"path": "cart.py"})
            memories = await agent.call_tool("memory_search", {"query": "anything"})
            return why.content[0].text, memories

    with start_blocking_portal() as portal:
        why, memories = portal.call(ask)
    assert machine in why
    assert not memories.is_error


@pytest.mark.parametrize("subject", [{"why_file": "cart.py"}, {"recover_file": "cart.py"}, {"rev": "HEAD"}])
def test_what_is_described_for_a_hub_is_masked_also_by_the_users_patterns(home, subject):
    home.configure(mask_patterns=["total"])
    commit(home.path / "shop", "Add total", {"cart.py": CART}, 5)
    request = DescribeCheckoutRequest(**subject)
    request.caller.cwd = str(home.path / "shop")
    request.caller.environment.update(HOME=str(home.path), BACKTRAIL_CONFIG=str(home.path / "backtrail.json"))
    connection = Connection(Endpoint.local(), 60)
    described = str(connection.call(lambda stubs: stubs.of(CheckoutServiceStub).DescribeCheckout, request))
    connection.close()
    assert "return 42" in described
    assert SECRET not in described
    assert "total" not in described


def test_a_tcp_caller_cannot_have_a_file_described(own):
    own.write("notes.txt", "private")
    with subprocess.Popen([PROGRAM, "serve", "--listen", "127.0.0.1:0"], stderr=subprocess.DEVNULL) as process:
        try:
            running = eventually(lambda: daemon.find(str(own.data)))
            endpoint = Endpoint(running.listen, {"token_file": own.data / "token"})
            request = DescribeCheckoutRequest(why_file=str(own.path / "notes.txt"))
            with closing(Connection(endpoint, 60)) as connection, pytest.raises(BacktrailError) as raised:
                connection.call(lambda stubs: stubs.of(CheckoutServiceStub).DescribeCheckout, request)
        finally:
            process.terminate()
    assert raised.value.code == "PERMISSION_DENIED"


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["scan", "--hub"], "has joined no hub"),
        (["scan", "--machine", "ann"], "add --hub"),
        (["resume", "s1", "--hub"], "handoff --hub"),
    ],
)
def test_without_a_hub_the_flags_say_what_is_missing(home, arguments, advice):
    done = home.run(*arguments)
    assert done.returncode == 4
    assert advice in done.stderr
