"""Only masked text leaves a machine, and nothing by which a secret could be guessed."""

import sqlite3
from contextlib import closing

import grpc
import pytest
import zstandard

from backtrail.v1 import hub_pb2, hub_pb2_grpc
from tests.conftest import short_folder
from tests.support.hubs import push, started_hub, unique_name
from tests.support.logs import CLAUDE, CODEX, claude, claude_reply, codex_header, codex_says, tool_result, tool_use

LOG = f"{CLAUDE}/s1.jsonl"
TOKEN = "ghp_q7zr2kx9plant0w3yt5jc1m4vb8"
PASSWORD = "hunter2222"


@pytest.fixture
def sqlite_files():
    """A hub on SQLite, whose files are all that it stores."""
    with short_folder() as folder, started_hub(folder) as hub:
        yield hub


def stored_bytes(hub):
    """Stop the hub, and return its files with its compressed blocks opened."""
    hub.stop()
    stored = b"".join(path.read_bytes() for path in hub.folder.rglob("*") if path.is_file())
    (database,) = hub.files.rglob("store.db")
    with closing(sqlite3.connect(database)) as db:
        return stored + b"".join(zstandard.decompress(data) for (data,) in db.execute("SELECT data FROM block_data"))


def test_a_secret_is_in_no_byte_that_the_hub_stores(own, sqlite_files):
    question = {"question": f"Use {TOKEN}?"}
    calls = [
        {"type": "thinking", "thinking": f"plum {TOKEN}"},
        tool_use("c1", f"mcp__{TOKEN}", command=f"plum {TOKEN}"),
        tool_use("c2", command=f"mysql -u root -p{PASSWORD}"),
        tool_use("c3", "Edit", file_path=f"/work/{TOKEN}/a.py", old_string="x", new_string=f"DB_PASS={PASSWORD}"),
        tool_use("c4", "Write", file_path="/work/b.py", content=f'password = "{PASSWORD}"\n'),
    ]
    rows = [
        claude("user", "u1", f"log in with password={PASSWORD}", gitBranch=f"fix/{TOKEN}"),
        claude_reply("a1", calls, 1, gitBranch=f"fix/{TOKEN}"),
        claude("user", "u2", [tool_result("c2", f"Exit code 1\nplum {TOKEN}") | {"is_error": True}], 2),
        claude_reply("a2", [tool_use("c5", "AskUserQuestion", questions=[question])], 3),
        {"type": "custom-title", "customTitle": f"Logging in with {PASSWORD}", "sessionId": "s1"},
    ]
    own.jsonl(LOG, rows)
    own.append(LOG, f'{{"damaged": {TOKEN}\n'.encode())
    token = sqlite_files.join(own, "ann")
    push(own)
    with sqlite_files.client(token) as there:
        assert [session.title for session in there.sessions()] == ["Logging in with ***"]
        assert [run.command for run in there.commands("mysql")] == ["mysql -u root -p***"]
        assert [active.state for active in there.now(since="2026-01-01")] == ["asking"]
    stored = stored_bytes(sqlite_files)
    assert b"log in with password=***" in stored
    assert PASSWORD.encode() not in stored
    assert TOKEN[4:].encode() not in stored


def test_a_new_mask_pattern_takes_its_text_off_the_hub(own, sqlite_files):
    question = tool_use("c1", "AskUserQuestion", questions=[{"question": "Ship to ACME-4711?"}])
    own.jsonl(LOG, [claude("user", "u1", "about ACME-4711"), claude_reply("a1", [question], 1)])
    own.jsonl(f"{CLAUDE}/s2.jsonl", [claude("user", "v1", "untouched", 5, "s2")])
    own.configure()
    token = sqlite_files.join(own, "ann")
    push(own)
    with sqlite_files.client(token) as there:
        cursor = there.now().finish().cursor
        own.configure(mask_patterns=[r"ACME-\d+"])
        push(own)
        assert [session.title for session in there.sessions()] == ["untouched", "about ***"]
        assert {event.record.session for event in there.watch(cursor=cursor, timeout=0)} == {"s1"}
    assert b"ACME-4711" not in stored_bytes(sqlite_files)


def test_keys_digests_and_sizes_do_not_depend_on_a_secret(own, hub):
    def pushed_with(password):
        rows = [codex_header("c1"), codex_says("user", f"password={password}"), codex_says("assistant", "noted", 1)]
        own.jsonl(f"{CODEX}/rollout-c1.jsonl", rows)
        token = hub.join(own, unique_name())
        push(own)
        metadata = (("authorization", f"Bearer {token}"),)
        with grpc.insecure_channel(hub.address) as channel, hub.client(token) as there:
            stub = hub_pb2_grpc.HubServiceStub(channel)
            (held,) = (
                each for page in stub.ListHeld(hub_pb2.ListHeldRequest(), metadata=metadata) for each in page.sessions
            )
            pages = stub.ListStamps(hub_pb2.ListStampsRequest(key=held.key), metadata=metadata)
            stamps = sorted((each.key, each.stamp) for page in pages for each in page.records)
            pointers = [record.pointer for record in there.records(fresh=True)]
            sizes = [session.size for session in there.sessions()]
        own.client.leave_hub(erase=True)
        own.stop()
        for file in own.data.glob("store.db*"):
            file.unlink()
        return held.identity, stamps, pointers, sizes

    first = pushed_with(PASSWORD)
    assert len(first[1]) == 2
    assert pushed_with("correct4horse9battery") == first


def test_pointers_open_on_either_side(own, hub):
    rows = [claude("user", "u1", "plain"), claude("user", "u2", f"password={PASSWORD}", 1)]
    own.jsonl(LOG, rows)
    token = hub.join(own, unique_name())
    push(own)

    def opened(client, pointer, **options):
        results = client.open(pointer, fresh=True, **options)
        return [record.text for record in results], results.summary.status

    with hub.client(token) as there:
        plain, masked = (record.pointer for record in own.records())
        plain_there, masked_there = (record.pointer for record in there.records(fresh=True))
        assert plain_there == plain
        assert masked_there != masked
        assert opened(there, plain) == (["plain"], "ok")
        assert opened(there, masked_there) == (["password=***"], "ok")
        assert opened(there, masked) == (["password=***"], "unverified")
        assert opened(there, f"{plain[:-8]}00000000") == ([], "changed")
    assert opened(own.client, masked_there) == (["password=***"], "ok")
    assert opened(own.client, masked_there, no_redact=True) == ([f"password={PASSWORD}"], "ok")
    own.jsonl(LOG, [rows[0], claude("user", "u2", f"other password={PASSWORD}", 1)])
    assert opened(own.client, masked_there) == ([], "changed")
