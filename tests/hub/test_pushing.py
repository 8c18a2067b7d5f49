"""A machine that has joined a hub keeps it up to date, and takes back what it should no longer hold."""

import json
import shutil
from datetime import UTC, datetime

import pytest

from backtrail import BacktrailError
from tests.support.exports import claude_chat, export_zip
from tests.support.harness import eventually
from tests.support.hubs import push, unique_name
from tests.support.logs import (
    CLAUDE,
    CODEX,
    claude,
    claude_reply,
    codex_header,
    codex_says,
    text,
    tool_result,
    tool_use,
)

LOG = f"{CLAUDE}/s1.jsonl"
OTHER_LOG = f"{CLAUDE}/s2.jsonl"


@pytest.fixture
def there(own, hub):
    """A client of the hub, for a machine that has joined it."""
    with hub.client(hub.join(own, unique_name())) as client:
        yield client


def texts(client, **options):
    return sorted(record.text for record in client.records(fresh=True, **options))


def names(client):
    return sorted(session.session for session in client.sessions(fresh=True))


def answers(client):
    """What a machine and its hub must agree on."""
    sessions = [
        (each.session, each.title, each.alias, each.parent, each.relation, each.archived, each.messages, each.inherited)
        for each in client.sessions(fresh=True)
    ]
    records = [
        (each.session, each.place, each.piece, each.line, each.text, each.status, each.inherited)
        for each in client.records(fresh=True)
    ]
    totals = client.stats(fresh=True).finish().totals
    states = [(each.session.session, each.state) for each in client.now(since="2026-01-01")]
    return sorted(sessions), sorted(records), (totals.messages, totals.tokens_in, totals.tokens_out), sorted(states)


def join_again(own, hub, *flags):
    token_file = hub.folder / f"{own.client.hub_status().machine}.token"
    done = own.run("hub", "join", hub.address, "--token-file", token_file, *flags)
    assert done.returncode == 0, done.stderr


def write_two_sessions(own):
    own.jsonl(LOG, [claude("user", "u1", "one"), claude_reply("a1", [text("two"), tool_use("c1", command="ls")], 1)])
    own.jsonl(OTHER_LOG, [claude("user", "v1", "elsewhere", 5, "s2", cwd="/work/bank")])


def test_appends_reach_the_hub_unasked_and_after_a_restart(own, there):
    own.jsonl(LOG, [claude("user", "u1", "1"), claude_reply("a1", "2", 1)])
    push(own)
    assert texts(there) == ["1", "2"]
    own.append(LOG, [claude("user", "u2", "3", 2)])
    eventually(lambda: texts(there) == ["1", "2", "3"])
    own.stop()
    own.append(LOG, [claude_reply("a2", "4", 3)])
    own.client.locate()
    eventually(lambda: texts(there) == ["1", "2", "3", "4"])


def test_every_kind_of_change_reaches_the_hub(own, there):
    start = [claude("user", "u1", "begin"), claude_reply("a1", [tool_use("c1", command="make")], 1)]
    failure = tool_result("c1", "Exit code 2\nno") | {"is_error": True}
    fork = [{**row, "sessionId": "s2"} for row in start] + [claude("user", "f1", "forked", 20, "s2")]
    rollout = f"{CODEX}/rollout-2026-03-01T09-00-00-c1.jsonl"
    rewritten = [start[0], claude("user", "u9", "put between", 1), start[1], claude("user", "u2", [failure], 2)]
    changes = {
        "a fork before its parent": lambda: own.jsonl(OTHER_LOG, fork),
        "the parent": lambda: own.jsonl(LOG, start),
        "an outcome": lambda: own.append(LOG, [claude("user", "u2", [failure], 2)]),
        "a reply": lambda: own.append(LOG, [claude_reply("a2", "part", 3, reply="r")]),
        "more tokens, later": lambda: own.append(LOG, [claude_reply("a3", "rest", 4, reply="r", output=50)]),
        "one more at the same time": lambda: own.append(LOG, [claude_reply("a4", "end", 4, stop="end_turn")]),
        "a title": lambda: own.append(LOG, [{"type": "custom-title", "customTitle": "Named", "sessionId": "s1"}]),
        "a rewritten log": lambda: own.jsonl(LOG, rewritten),
        "a lost beginning": lambda: own.jsonl(LOG, rewritten[2:]),
        "another agent": lambda: own.jsonl(rollout, [codex_header("c1"), codex_says("user", "hello")]),
        "a label": lambda: own.jsonl(".codex/session_index.jsonl", [{"id": "c1", "thread_name": "Labelled"}]),
        "a twin": lambda: own.jsonl(".claude/projects/-copy/s2.jsonl", fork),
        "a twin that goes on": lambda: own.append(
            ".claude/projects/-copy/s2.jsonl", [claude("user", "t", "t", 30, "s2")]
        ),
        "archiving": lambda: (own.path / rollout).unlink(),
        "a purge of the parent": lambda: own.client.purge(sessions="s1"),
    }
    for name, change in changes.items():
        change()
        expected = answers(own.client)
        push(own)
        assert answers(there) == expected, name


def test_a_watcher_hears_of_an_append_and_of_nothing_older(own, there):
    own.jsonl(LOG, [claude("user", "u1", "go"), claude_reply("a1", [tool_use("c1", command="make")], 1)])
    push(own)
    cursor = there.now().finish().cursor
    own.append(LOG, [claude("user", "u2", [tool_result("c1", "built")], 2)])
    push(own)
    own.stop()
    own.append(LOG, [claude_reply("a2", "done", 3, stop="end_turn")])
    push(own)
    events = there.watch(cursor=cursor, timeout=0, states=True, fresh=True)
    assert [(event.change, event.state or event.record.text) for event in events] == [
        ("added", "built"),
        ("added", "done"),
        ("state", "done"),
    ]


def test_a_clash_reaches_the_hub(own, there):
    cursor = there.now().finish().cursor
    for log, session in ((LOG, "s1"), (OTHER_LOG, "s2")):
        now = {"timestamp": datetime.now(UTC).isoformat(), "session": session}
        edit = tool_use(f"{session}-c", "Write", file_path="/work/shop/a.py", content=session)
        result = tool_result(f"{session}-c", "written") | {"is_error": False}
        own.jsonl(log, [claude_reply(f"{session}-a", [edit], **now), claude("user", f"{session}-u", [result], **now)])
        push(own)
    events = there.watch(cursor=cursor, timeout=0, states=True, fresh=True)
    assert [event.record.session for event in events if event.change == "clash"] == ["s2"]


def test_a_backlog_and_a_session_of_several_requests_arrive_whole(own, there):
    own.stop()
    for number in range(40):
        own.jsonl(f"{CLAUDE}/n{number}.jsonl", [claude("user", f"n{number}", f"small {number}", number, f"n{number}")])
    long_rows = [claude("user", f"u{number}", f"{number} " + "word " * 100_000, number) for number in range(10)]
    own.jsonl(LOG, [*long_rows, claude_reply("a1", "é " * 2_500_000, 20)])
    status = own.client.push_to_hub().finish()
    assert status.state == "up_to_date"
    assert status.sessions == 41
    assert answers(there) == answers(own.client)


def test_a_purge_and_an_exclusion_erase_also_when_made_while_the_hub_is_away(own, own_hub):
    write_two_sessions(own)
    own.jsonl(f"{CLAUDE}/s3.jsonl", [claude("user", "w1", "kept", 9, "s3")])
    own.configure()
    token = own_hub.join(own, "ann")
    push(own)
    own_hub.kill()
    own.client.purge(sessions="s1")
    own.configure(exclude={"projects": ["/work/bank"]})
    done = own.run("hub", "push")
    assert done.returncode == 4
    assert f"cannot reach the hub at {own_hub.address}" in done.stderr
    assert own.client.hub_status().state == "retrying"
    own_hub.start()
    with own_hub.client(token) as there:
        eventually(lambda: names(there) == ["s3"], seconds=90)


def test_limits_choose_what_is_sent_and_narrower_ones_take_it_back(own, hub, there):
    write_two_sessions(own)
    own.jsonl(f"{CODEX}/rollout-c1.jsonl", [codex_header("c1"), codex_says("user", "hello")])
    own.write(f"{CLAUDE}/memory/note.md", "a memory")
    own.jsonl("logs/named.jsonl", [claude("user", "n1", "named for one call", session="named")])
    own.records(paths="logs")
    push(own)
    assert names(there) == ["rollout-c1", "s1", "s2"]
    join_again(own, hub, "--agent", "claude")
    push(own)
    assert names(there) == ["s1", "s2"]
    join_again(own, hub, "--agent", "claude", "--project", "/work/shop", "--part", "message")
    push(own)
    assert texts(there) == ["", "one", "two"]
    assert [(tool.name, tool.count) for tool in there.tools()] == [("Bash", 1)]
    assert list(there.commands()) == []
    join_again(own, hub)
    push(own)
    assert len(names(there)) == 3
    assert [run.command for run in there.commands(fresh=True)] == ["ls"]


def test_a_dry_run_lists_sessions_and_joins_nothing(own):
    write_two_sessions(own)
    done = own.run("hub", "join", "127.0.0.1:1", "--project", "/work/bank", "--dry-run", "--json")
    assert [row["session"] for row in json.loads(done.stdout)["rows"]] == ["s2"]
    assert own.run("hub", "status").returncode == 1
    assert not (own.data / "hub.json").exists()


def test_a_join_that_cannot_work_is_refused_and_leaves_nothing(own, hub):
    token = hub.add_token(unique_name())
    refusals = [
        (hub.address, {"token": "wrong"}, "HUB_REFUSED"),
        (hub.address, {}, "INVALID_ARGUMENT"),
        (hub.address, {"token": token, "parts": "gossip"}, "INVALID_ARGUMENT"),
        (hub.address, {"token": token, "ca": "missing.pem"}, "INVALID_ARGUMENT"),
        ("no port", {"token": token}, "INVALID_ARGUMENT"),
    ]
    for address, options, reason in refusals:
        with pytest.raises(BacktrailError) as raised:
            own.client.join_hub(address, **options).finish()
        assert raised.value.reason == reason, options
    assert not (own.data / "hub.json").exists()


def test_a_revoked_token_shows_in_the_status_and_the_doctor(own, hub, there):
    with hub.tokens() as tokens:
        tokens.revoke(own.client.hub_status().machine)
    eventually(lambda: own.run("hub", "push").returncode == 4)
    assert own.client.hub_status().state == "refused"
    assert "revoked" in own.run("hub", "status").stdout
    assert [check.status for check in own.client.diagnose() if check.name == "hub"] == ["fault"]
    assert "still joined" in own.run("hub", "leave", "--erase").stderr
    assert own.run("hub", "leave").returncode == 0


def test_leaving_keeps_the_sessions_on_the_hub_unless_they_are_erased(own, hub, there):
    write_two_sessions(own)
    push(own)
    token_file = hub.folder / f"{own.client.hub_status().machine}.token"
    assert "stays there" in own.run("hub", "leave").stderr
    assert not (own.data / "hub.json").exists()
    assert names(there) == ["s1", "s2"]
    own.client.join_hub(hub.address, token_file=token_file).finish()
    assert own.client.leave_hub(erase=True).sessions == 2
    assert list(there.sessions(fresh=True)) == []


def test_sessions_of_an_earlier_store_stay_until_they_are_superseded_or_purged(own, there):
    write_two_sessions(own)
    long_rows = [claude("user", f"w{number}", f"said {number}", number, "s3") for number in range(2)]
    own.jsonl(f"{CLAUDE}/s3.jsonl", long_rows)
    push(own)
    own.stop()
    for file in own.data.glob("store.db*"):
        file.unlink()
    (own.path / OTHER_LOG).unlink()
    own.jsonl(f"{CLAUDE}/s3.jsonl", long_rows[1:])
    push(own)
    assert sorted(set(names(there))) == ["s1", "s2", "s3"]
    assert names(there).count("s1") == 1
    assert "said 0" in texts(there)
    own.client.purge(sessions="s3")
    eventually(lambda: names(there) == ["s1", "s2"])
    push(own)  # a session leaves the answers before its erasure is complete
    assert own.client.leave_hub(erase=True).sessions == 2


def test_a_data_folder_that_is_put_back_from_a_copy_goes_past_the_hub(own, there):
    first = [claude("user", "u1", "first")]
    own.jsonl(LOG, first)
    push(own)
    own.stop()
    shutil.copytree(own.data, own.path / "copy")
    log = (own.path / LOG).rename(own.path / "aside")
    own.jsonl(LOG, [*first, claude_reply("a1", "lost", 1, stop="end_turn")])
    push(own)
    own.stop()
    shutil.rmtree(own.data)
    shutil.copytree(own.path / "copy", own.data)
    log.replace(own.path / LOG)
    push(own)
    assert texts(there) == ["first"]
    cursor = there.now().finish().cursor
    own.append(LOG, [claude_reply("a2", "new", 2, stop="end_turn")])
    push(own)
    events = there.watch(cursor=cursor, timeout=0, states=True, fresh=True)
    assert [event.change for event in events] == ["added", "state"]


@pytest.mark.slow
def test_imported_chats_reach_the_hub_and_grow_there(own, there):
    for said in (["one"], ["one", "two"]):
        own.client.import_chats(export_zip(own.path / "export.zip", [claude_chat("c1", *said)])).finish()
        push(own)
        assert texts(there, agents="claude-ai") == said
