"""A secret is planted in every field, and every RPC's responses are searched for it.

The RPCs come from the service descriptors, so a new one fails here until a table below has a request for it.
"""

import re
from datetime import timedelta

import pytest
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from backtrail.connection import Connection
from backtrail.endpoint import Endpoint
from backtrail.requests import caller
from backtrail.v1 import common_pb2, logs_pb2, logs_pb2_grpc, memory_pb2, memory_pb2_grpc
from tests.support.exports import claude_chat, export_zip
from tests.support.logs import CLAUDE, START, claude, claude_reply, plain, text, tool_result, tool_use

SERVICES = {
    logs_pb2.DESCRIPTOR.services_by_name["LogService"]: logs_pb2_grpc.LogServiceStub,
    memory_pb2.DESCRIPTOR.services_by_name["MemoryService"]: memory_pb2_grpc.MemoryServiceStub,
}

# These two lists are the table in references/security.md.
MASKED = {
    *("prompt", "answer", "reasoning", "argument", "result", "tool", "file", "meta", "note"),
    *("title", "branch", "alias", "memory", "tag", "revised"),
}
NEVER_MASKED = {
    "cwd": {
        *("Session.cwd", "Session.project_id", "Session.project_name", "Session.project_root"),
        *("Totals.key", "Totals.project_name", "ResumePlan.other_folders", "Handoff.other_folders"),
    },
    "model": {"Session.model", "Record.meta", "Totals.key", "Totals.unpriced_models", "TurnCost.unpriced_models"},
    "call": {"Record.meta"},
    "role": {"Record.role", "Stats.roles"},
}
UNMASKED_RPCS = {"ExportMemories"}
NEEDING_MODELS = {"InstallModels", "BuildVectors"}
"""They end with the answer of GetModelStatus. tests/meaning looks for secrets in what the models add."""
NEEDING_A_HUB = {"PushToHub", "LeaveHub"}
"""They answer with counts. tests/hub looks for secrets in all that a hub stores."""

PLANTED = re.compile(rb"q7zr2kx9([a-z]+)0")


def secret(field):
    """A GitHub token that says where it was planted. It is in lower case, as tags are stored."""
    return f"ghp_q7zr2kx9{field}0w3yt5jc1m4vb8"


WRITTEN_NAME = f"{secret('file')}/b.py"
WRITTEN_TEXT = f"plum {secret('argument')}\n"


def plant_in_logs(own):
    facts = {"cwd": f"/work/{secret('cwd')}", "gitBranch": f"fix/{secret('branch')}"}
    calls = [
        {"type": "thinking", "thinking": f"plum {secret('reasoning')}"},
        tool_use(secret("call"), f"mcp__{secret('tool')}", command=f"plum {secret('argument')}"),
        tool_use("c2", "Edit", file_path=f"/work/{secret('file')}/a.py"),
        tool_use("w1", "Write", file_path=f"/work/{WRITTEN_NAME}", content=WRITTEN_TEXT),
        tool_use("w2", "Bash", command=f"touch /work/{WRITTEN_NAME}"),
        tool_use("t1", "TodoWrite", todos=[{"content": f"plum {secret('argument')}", "status": "pending"}]),
        tool_use("c3", command=f"make plum {secret('argument')}"),
        tool_use("c4", command=f"echo > {secret('file')}; git commit -m 'plum {secret('argument')}'"),
        tool_use("c5", command=f"make plum {secret('argument')}"),
    ]
    results = [
        tool_result(secret("call"), f"plum {secret('result')}"),
        tool_result("c3", f"Exit code 2\nplum {secret('result')}") | {"is_error": True},
        *(tool_result(call, "done") | {"is_error": False} for call in ("c4", "c5")),
    ]
    rows = [
        claude("user", "u1", f"plum {secret('prompt')}", 1, **facts),
        claude_reply("a1", calls, 2, **facts),
        claude("user", "u2", results, 3, **facts),
        claude_reply("a2", [text(f"plum {secret('answer')}")], 4, stop="end_turn", **facts),
        {"type": "custom-title", "customTitle": f"plum {secret('title')}", "sessionId": "s1"},
    ]
    rows[3]["message"]["model"] = secret("model")
    own.jsonl(f"{CLAUDE}/s1.jsonl", rows)
    own.append(f"{CLAUDE}/s1.jsonl", f'{{"damaged": {secret("damaged")}\n'.encode())
    own.write(f"{CLAUDE}/memory/note.md", f"---\nname: {secret('meta')}\n---\nplum {secret('note')}\n")
    own.jsonl("logs/s2.jsonl", [plain(f"plum {secret('prompt')}"), plain("plum", role=secret("role"))])
    own.write("logs/sessions.json", {secret("alias"): {"sessionId": "s2"}})
    own.write(".claude.json", {"mcpServers": {"backtrail": {"env": {"A": secret("setting")}}}})
    own.write(".claude/settings.json", {"env": {"A": secret("setting")}})
    own.write("logs/broken.json", f"[{secret('damaged')}")


def log_requests(scope, session, pointer, cursor):
    watch = {"scope": scope, "cursor": cursor, "duration": {}}
    checkout = {"top": "/work"}
    file = {"checkout": checkout, "name": WRITTEN_NAME, "content": WRITTEN_TEXT.encode()}
    changes = [{"name": WRITTEN_NAME, "after": WRITTEN_TEXT}]
    commit = {"checkout": checkout, "hash": "1a2b3c4", "subject": secret("argument"), "changes": changes}
    commit["authored"] = START + timedelta(hours=1)
    return {
        "Locate": [{"caller": scope.caller}],
        "Install": [{"caller": scope.caller, "agents": ["claude"], "recall": True}],
        "Uninstall": [{"caller": scope.caller, "dry_run": True}],
        "ListSessions": [{"scope": scope}],
        "Search": [
            {"scope": scope, "query": "plum", "context": 200, "describe_sessions": True},
            {"scope": scope, "query": r"ghp_\w+", "regex": True},
            {"scope": scope, "query": "plum", "ranked": True},
            {"scope": scope, "words": ["plum", "ghp_"]},
            {"scope": scope, "query": f"plum {secret('prompt').replace('q7', 'q8')}", "hints": True},
        ],
        "ReadSession": [{"scope": scope, "session": session}],
        "ReadTranscript": [{"scope": scope, "session": session}, {"scope": scope, "pointer": pointer}],
        "StreamRecords": [{"scope": scope}],
        "GetStats": [{"scope": scope, "by": by} for by in ("day", "agent", "model", "project", "session")],
        "ListSecrets": [{"scope": scope}],
        "ListTools": [{"scope": scope}],
        "ListCommands": [{"scope": scope}, {"scope": scope, "text": "plum", "failed": True, "commonest": True}],
        "Watch": [watch, {**watch, "query": "plum"}, {**watch, "states": True}],
        "WaitForSessions": [{"scope": named(scope, session), "duration": {}}],
        "Open": [{"scope": scope, "pointer": pointer, "around": 10}],
        "Timeline": [{"scope": scope}],
        "Now": [{"scope": named(scope, session)}],
        "Why": [{"scope": scope, "given": file}],
        "WhyCommit": [{"scope": scope, "given": commit}],
        "Recover": [{"scope": scope, "given": file}],
        "GetHandoff": [{"scope": scope, "session": session}],
        "Recall": [
            {"scope": anywhere(scope)},
            {"scope": anywhere(scope), "prompt": "plum hello", "missed_start": True},
        ],
        "Diagnose": [{"scope": scope, "deep": True}],
        "GetModelStatus": [{"caller": scope.caller}],
        "RemoveModels": [{"caller": scope.caller}],
        "JoinHub": [{"caller": scope.caller, "address": "127.0.0.1:1", "dry_run": True}],
        "GetHubStatus": [{}],
        "Purge": [{"scope": named(scope, session), "dry_run": True}],
    }


def named(scope, session):
    narrowed = common_pb2.Scope(sessions=[session])
    narrowed.MergeFrom(scope)
    return narrowed


def anywhere(scope):
    widened = common_pb2.Scope(project="/")
    widened.MergeFrom(scope)
    return widened


def memory_requests(pointer):
    """In an order in which each succeeds."""
    access = {"access": {"caller": caller()}}
    first = {**access, "id": 1}
    written = {**access, "text": f"plum {secret('memory')}", "tags": [secret("tag")], "evidence": [pointer]}
    return {
        # The second is answered with its near-duplicate.
        "WriteMemory": [written, written, {**written, "force": True}],
        "UpdateMemory": [{**first, "text": f"plum {secret('revised')}", "pinned": True}],
        "SearchMemories": [{**access, "query": "plum"}],
        "ListMemories": [access],
        "ShowMemory": [first],
        "ConfirmMemory": [first],
        "RecallMemories": [access],
        "DiagnoseMemories": [access],
        "MergeMemories": [{**first, "sources": [2]}],
        "ListRevisions": [first],
        "RevertMemory": [{**first, "revision": 1}],
        "ExportMemories": [{}],
        "ImportMemories": [{"data": b'{"format": "backtrail-memory/1", "last_id": 0, "memories": []}'}],
        "VoidMemory": [first],
        "ForgetMemory": [first],
    }


def requests_by_rpc(own):
    """Plant the secrets, and return pairs of an RPC's name and the fields of a request."""
    own.jsonl("logs/first.jsonl", [plain("hello")])
    own.jsonl(f"{CLAUDE}/first.jsonl", [claude("user", "u0", "hello", session="first")])
    deleted = own.jsonl(f"{CLAUDE}/deleted.jsonl", [claude("user", "d1", secret("prompt"), session="deleted")])
    cursor = own.client.now(fresh=True).finish().cursor
    deleted.unlink()
    own.records(paths="logs")
    plant_in_logs(own)
    export_zip(own.path / "export.zip", [claude_chat("c1", secret("prompt"))])
    known = common_pb2.Scope(caller=caller(), fresh=True)
    explicit = common_pb2.Scope(caller=caller(), fresh=True, paths=["logs"])
    pointer = own.records(sessions="s1")[0].pointer
    tables = [
        log_requests(known, "s1", pointer, cursor),
        log_requests(explicit, "s2", own.records(paths="logs", sessions="s2")[0].pointer, cursor),
        {"PlanResume": [{"scope": known, "session": "s1"}], "RebuildLog": [{"scope": known, "session": "deleted"}]},
        {rpc: [{"caller": caller(), "file": "history.backup"}] for rpc in ("WriteBackup", "RestoreBackup")},
        {"ImportChats": [{"caller": caller(), "file": "export.zip"}]},
        memory_requests(pointer),
        {"Shutdown": [{}]},
    ]
    return [(rpc, fields) for table in tables for rpc, requests in table.items() for fields in requests]


def call(connection, rpc, fields, no_redact=False):
    """Return the responses to one request."""
    (service,) = (service for service in SERVICES if rpc in service.methods_by_name)
    method = service.methods_by_name[rpc]
    request = GetMessageClass(method.input_type)(**fields)
    if no_redact and hasattr(request, "no_redact"):
        request.no_redact = True
    if method.server_streaming:
        return list(connection.stream(SERVICES[service], rpc, request))
    return [connection.unary(SERVICES[service], rpc, [request] if method.client_streaming else request)]


def planted_in(data):
    return {field.decode() for field in PLANTED.findall(data)}


def places_of(planted, message):
    """Yield `Message.field` for each field of the response that shows the planted secret."""
    for field, value in message.ListFields():
        children = [value] if isinstance(value, Message) else value
        if field.message_type and not field.message_type.GetOptions().map_entry:
            for child in children:
                yield from places_of(planted, child)
        elif planted in planted_in(str(value).encode()):
            yield f"{message.DESCRIPTOR.name}.{field.name}"


@pytest.fixture
def connection(own):
    connection = Connection(Endpoint(None, {}), timeout=120)
    yield connection
    connection.close()


def test_no_rpc_shows_a_secret_outside_the_fields_that_are_never_masked(own, connection):
    requests = requests_by_rpc(own)
    assert {rpc for rpc, _ in requests} | NEEDING_MODELS | NEEDING_A_HUB == {
        method.name for service in SERVICES for method in service.methods
    }

    leaks = set()
    reachable = set()
    for rpc, fields in requests:
        for response in call(connection, rpc, fields):
            shown = planted_in(response.SerializeToString())
            if rpc in UNMASKED_RPCS:
                reachable |= shown
                continue
            for planted in shown:
                places = set(places_of(planted, response))
                assert places
                leaks |= {(rpc, planted, place) for place in places - NEVER_MASKED.get(planted, set())}
        if rpc in ("ListSessions", "StreamRecords"):
            for response in call(connection, rpc, fields, no_redact=True):
                reachable |= planted_in(response.SerializeToString())

    assert sorted(leaks) == []
    # A secret that no reader picked up would prove nothing.
    assert reachable == MASKED | set(NEVER_MASKED)
