"""The main jobs, from the command line."""

import json
import os
import subprocess

from backtrail_service.sources.opening import open_source
from tests.support.harness import PROGRAM, jsonl
from tests.support.logs import CLAUDE, claude, claude_reply, plain

LOG = f"{CLAUDE}/s1.jsonl"


def write_history(home):
    home.jsonl(LOG, [claude("user", "u1", "Where is the 灰 walrus?"), claude_reply("a1", "On the ice", 1)])
    home.jsonl(f"{CLAUDE}/s2.jsonl", [claude("user", "u2", "Feed the otters", 9, "s2")])


def write_long_history(home):
    """Write enough text for the store to seal a segment of signatures, which it then maps."""
    for name in ("kept", "purged"):
        rows = [claude("user", f"{name}{n}", f"{name}-{n} " + "word " * 8000, n, name) for n in range(600)]
        home.jsonl(f"{CLAUDE}/{name}.jsonl", rows)


def sealed_segments(home):
    return [path for path in (home.data / "signatures").iterdir() if path.stat().st_size >= 4 << 20]


def faults(report):
    return [check for check in report["checks"] if check["status"] == "fault"]


def test_each_kind_of_search_finds_a_message(home):
    write_history(home)
    assert "灰 walrus" in home.run("search", "WALRUS").stdout
    assert home.json("search", "--regex", "w.lrus")["total_matches"] == 1
    assert "otters" in home.run("search", "--ranked", "feeding an otter").stdout
    assert home.run("search", "narwhal").returncode == 1


def test_the_listing_commands_answer(home):
    write_history(home)
    assert "On the ice" in home.run("session", "s1").stdout
    assert "Feed the otters" in home.run("scan").stdout
    assert "On the ice" in home.run("handoff", "s1").stdout
    for command in ("locate", "stats", "timeline", "doctor"):
        done = home.run(command)
        assert done.returncode == 0, done.stdout + done.stderr


def test_tail_shows_a_line_that_is_appended(home):
    write_history(home)
    cursor = home.client.now(fresh=True).finish().cursor
    with subprocess.Popen([PROGRAM, "tail", "--json", "--cursor", cursor], stdout=subprocess.PIPE) as tail:
        try:
            home.append(LOG, [claude("user", "u3", "And the narwhal?", 20)])
            event = tail.stdout.readline().decode()
        finally:
            tail.terminate()
    assert "And the narwhal?" in event


def test_a_deleted_log_stays_searchable(home):
    write_history(home)
    assert home.search("otters") == ["Feed the otters"]
    (home.path / CLAUDE / "s2.jsonl").unlink()
    assert home.sessions()["s2"].archived


def test_a_memory_is_written_and_found(home):
    assert home.run("memory", "write", "Deploy on Tuesdays").returncode == 0
    assert "Deploy on Tuesdays" in home.run("memory", "search", "deploy").stdout


def test_the_mcp_server_answers_a_search(home):
    write_history(home)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "search", "arguments": {"query": "灰 walrus"}}},
    ]
    with subprocess.Popen([PROGRAM, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdin.write(jsonl({"jsonrpc": "2.0", **message} for message in messages).encode())
        server.stdin.flush()
        server.stdout.readline()
        answer = json.loads(server.stdout.readline())
        server.stdin.close()
    assert "Where is the 灰 walrus?" in answer["result"]["content"][0]["text"]


def test_an_agent_can_save_over_a_log_that_is_being_read(home):
    log = home.jsonl("log.jsonl", [plain("old")] * 10)
    with open_source(log) as reading:
        assert b"old" in reading.readline()
        os.replace(home.jsonl("draft", [plain("new")]), log)
    assert home.search("new", paths="log.jsonl") == ["new"]


def test_purge_and_repair_replace_the_files_that_are_mapped(own):
    write_long_history(own)
    assert len(own.matches("purged-7 ")) == 1
    assert len(own.matches(r"purged-\d9 ", regex=True)) == 9  # which leaves a worker behind
    assert sealed_segments(own)
    repaired = own.run("doctor", "--repair", "--deep")
    assert repaired.returncode == 0, repaired.stdout + repaired.stderr
    assert len(own.matches("purged-7 ")) == 1
    assert sealed_segments(own)
    purged = own.run("purge", "--session", "purged")
    assert purged.returncode == 0, purged.stderr
    assert own.matches("purged-7 ") == []
    assert len(own.matches("kept-7 ")) == 1
    assert faults(own.json("doctor", "--deep")) == []


def test_repair_replaces_a_damaged_store(own):
    write_history(own)
    assert own.search("w.lrus", regex=True)
    own.stop()
    own.database(own.data / "store.db", "UPDATE block_data SET data = x'00'")
    assert faults(own.json("doctor", "--deep"))
    repaired = own.run("doctor", "--repair")
    assert repaired.returncode == 0, repaired.stdout + repaired.stderr
    assert own.search("otters") == ["Feed the otters"]


def test_a_backup_brings_back_a_session_whose_log_is_gone(own):
    write_history(own)
    written = own.run("backup", "history.backup")
    assert written.returncode == 0, written.stderr
    own.stop()
    (own.path / CLAUDE / "s2.jsonl").unlink()
    own.data = own.data.with_name("other")
    os.environ["BACKTRAIL_HOME"] = str(own.data)
    restored = own.run("restore", "history.backup")
    assert restored.returncode == 0, restored.stderr
    assert own.search("otters") == ["Feed the otters"]
