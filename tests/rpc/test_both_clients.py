"""One table of calls, through the blocking client and the asyncio one."""

import inspect
import json
from collections.abc import AsyncIterable, Callable, Iterable
from operator import attrgetter
from typing import NamedTuple

import pytest

from backtrail import AsyncClient, BacktrailError, Client, daemon
from backtrail.v1.edits_pb2 import GivenCommit, GivenFile
from tests.support.exports import claude_chat, export_zip
from tests.support.logs import CLAUDE, claude, claude_reply, tool_use

ONLY_A_SUMMARY = ("stats", "plan_resume", "handoff", "backup", "restore", "import_chats")


class Call(NamedTuple):
    method: str
    arguments: list
    options: dict
    read: Callable
    """Takes from the answer what is compared."""
    expected: object


def each(field):
    return lambda items: [attrgetter(field)(item) for item in items]


def exported_ids(answer):
    data, _summary = answer
    return [memory["id"] for memory in json.loads(data)["memories"]]


def calls(cursor, pointer, pid):
    """Return the table, whose calls build on each other."""
    texts = each("text")
    reason = attrgetter("reason")
    revision = attrgetter("revision")
    shop = {"top": "/work/shop"}
    stale = {"expected_revision": 99}
    conflict = "MEMORY_REVISION_CONFLICT"
    return [
        Call("locate", [], {}, lambda found: each("agent")(found.sources), ["claude"]),
        Call("install", ["cursor"], {"recall": True}, lambda done: each("agent")(done.agents), ["cursor"]),
        Call("install", ["emacs"], {}, reason, "UNKNOWN_AGENT"),
        Call("uninstall", [], {"dry_run": True}, lambda done: each("agent")(done.agents), ["cursor"]),
        Call("sessions", [], {"limit": 1}, each("session"), ["s2"]),
        Call("search", ["w.lrus"], {"regex": True, "limit": 1}, each("record.text"), ["Another walrus"]),
        Call("search", ["("], {"regex": True}, reason, "BAD_REGEX"),
        Call("read_session", ["s1"], {"roles": "user"}, texts, ["A walrus, password=***"]),
        Call("read_session", ["nobody"], {}, reason, "UNKNOWN_SESSION"),
        Call("transcript", ["s1"], {"page_size": 1}, each("record.text"), ["A walrus, password=***"]),
        Call("records", [], {"sessions": "s2"}, texts, ["Another walrus"]),
        Call("stats", [], {"sessions": "s2"}, attrgetter("totals.messages"), 1),
        Call("tools", [], {}, each("name"), ["Bash"]),
        Call("tools", [], {"sessions": "s2"}, each("name"), []),
        Call("commands", ["LS"], {"limit": 1}, each("command"), ["ls"]),
        Call("secrets", [], {"limit": 1}, each("kind"), ["password"]),
        Call("open", [pointer], {"no_redact": True}, texts, ["A walrus, password=hunter2222"]),
        Call("timeline", [], {"limit": 1}, each("session.session"), ["s2"]),
        Call("now", [], {"since": "2026-01-01"}, each("session.session"), ["s2", "s1"]),
        Call("why", [GivenFile(checkout=shop, name="a", content=b"one\n")], {}, each("text"), ["one"]),
        Call("why", ["missing.py"], {}, reason, "BAD_PATH"),
        Call("why_commit", [GivenCommit(checkout=shop, hash="1a2b3c4")], {}, list, []),
        Call("recover", ["missing.py"], {"at": "today"}, list, []),
        Call("plan_resume", ["s1"], {}, attrgetter("command"), ["claude", "--resume", "s1"]),
        Call("rebuild_log", ["s1"], {}, reason, "LOG_EXISTS"),
        Call("handoff", ["s1"], {}, lambda handoff: "> A walrus, password=***" in handoff.text, True),
        Call("recall", [], {"folder": "/work/shop", "for_session": "s1"}, attrgetter("sessions"), ["s2"]),
        Call("diagnose", [], {"deep": True}, lambda checks: "sample" in each("name")(checks), True),
        Call("watch", ["another"], {"cursor": cursor, "timeout": 0}, each("record.text"), ["Another walrus"]),
        Call("wait", [], {"sessions": "s2", "timeout": 0}, each("state"), ["working"]),
        Call("model_status", [], {}, lambda status: each("state")(status.models), ["missing", "missing"]),
        Call("install_models", ["no-such-folder"], {}, reason, "BAD_PATH"),
        Call("build_vectors", [], {}, reason, "MODEL_MISSING"),
        Call("remove_models", [], {}, attrgetter("vectors"), 0),
        Call("backup", ["history.backup"], {}, lambda backup: backup.sessions > 0, True),
        Call("restore", ["history.backup"], {}, attrgetter("sessions.added"), 0),
        Call("import_chats", ["missing.zip"], {}, reason, "BAD_PATH"),
        Call("join_hub", ["127.0.0.1:1"], {"dry_run": True, "agents": "claude"}, each("session"), ["s2", "s1"]),
        Call("hub_status", [], {}, attrgetter("state"), "not_joined"),
        Call("push_to_hub", [], {}, reason, "NOT_JOINED"),
        Call("leave_hub", [], {"erase": True}, reason, "NOT_JOINED"),
        Call("purge", [], {"sessions": "s2"}, each("session"), ["s2"]),
        Call("import_chats", ["export.zip"], {}, attrgetter("sessions.added"), 1),
        Call("memory.write", ["Otters hold hands"], {"tags": "zoo"}, attrgetter("memory.tags"), ["zoo"]),
        Call("memory.write", ["Deploy on Tuesdays"], {"evidence": pointer}, attrgetter("memory.id"), 2),
        Call("memory.write", ["Staging is on 8443"], {}, attrgetter("memory.id"), 3),
        Call("memory.search", ["otters staging"], {"limit": 1}, lambda found: len(found.hits), 1),
        Call("memory.list", [], {"tags": "zoo"}, texts, ["Otters hold hands"]),
        Call("memory.show", [2], {}, lambda memory: each("status")(memory.evidence), ["ok"]),
        Call("memory.update", [1], {"text": "Otters float"}, attrgetter("memory.text"), "Otters float"),
        Call("memory.confirm", [1], stale, reason, conflict),
        Call("memory.confirm", [1], {}, revision, 3),
        Call("memory.revert", [1, 1], stale, reason, conflict),
        Call("memory.revert", [1, 1], {}, attrgetter("text"), "Otters hold hands"),
        Call("memory.history", [1], {}, len, 4),
        Call("memory.confirm_all", [], {}, int, 3),
        Call("memory.merge", [2, [3]], {"text": "Ship to staging"}, attrgetter("text"), "Ship to staging"),
        Call("memory.recall", [], {}, lambda block: "Ship to staging" in block.text, True),
        Call("memory.doctor", [], {}, attrgetter("summary.memories"), 2),
        Call("memory.void", [2], stale, reason, conflict),
        Call("memory.void", [2], {}, attrgetter("id"), 2),
        Call("memory.forget", [1], stale, reason, conflict),
        Call("memory.forget", [1], {}, repr, "None"),
        Call("memory.list", [], {}, texts, []),
        Call("memory.export", [], {}, exported_ids, [2, 3]),
        Call("memory.import_file", [b"not an export"], {}, attrgetter("code"), "INVALID_ARGUMENT"),
        Call("shutdown", [], {}, attrgetter("pid"), pid),
    ]


async def answer(client, call):
    """Return the result, with a stream as a list, or else the error."""
    try:
        result = attrgetter(call.method)(client)(*call.arguments, **call.options)
        if call.method in ONLY_A_SUMMARY:
            result = result.finish()
        if inspect.isawaitable(result):
            return await result
        if isinstance(result, AsyncIterable):
            return [item async for item in result]
        return list(result) if isinstance(result, Iterable) else result
    except BacktrailError as error:
        return error


def methods(client):
    of_logs = {name for name in dir(client) if not name.startswith("_")} - {"close", "memory"}
    return of_logs | {f"memory.{name}" for name in dir(client.memory) if not name.startswith("_")}


@pytest.mark.parametrize("kind", [Client, AsyncClient])
async def test_every_method_gives_the_expected_answer(own, kind):
    cursor = own.client.now().finish().cursor
    first = [
        claude("user", "u1", "A walrus, password=hunter2222"),
        claude_reply("a1", [tool_use("c1", command="ls")], 1),
    ]
    own.jsonl(f"{CLAUDE}/s1.jsonl", first)
    own.jsonl(f"{CLAUDE}/s2.jsonl", [claude("user", "u2", "Another walrus", 9, "s2")])
    export_zip(own.path / "export.zip", [claude_chat("c1", "Which port?")])
    (match,) = own.matches("a walrus")
    table = calls(cursor, match.record.pointer, daemon.find(str(own.data)).pid)

    client = kind()
    assert {call.method for call in table} == methods(client)
    for call in table:
        result = await answer(client, call)
        assert call.read(result) == call.expected, f"{call.method}: {result}"
    if closing := client.close():
        await closing
