import hashlib
import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

T = 1_790_000_000_000
USER = "Library/Application Support/Cursor/User"
STATE = f"{USER}/globalStorage/state.vscdb"
PROJECT = ".cursor/projects/my-garden"
TABLES = "".join(
    f"CREATE TABLE IF NOT EXISTS {name} (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);"
    for name in ("ItemTable", "cursorDiskKV")
)
TOOL = {"name": "edit_file_v2", "rawArgs": "{}", "params": '{"relativeWorkspacePath":"beds.md"}', "result": '{"ok":1}'}
BUBBLES = {
    "z": {"type": 1, "text": "Sow the beans", "richText": "Sow the beans", "modelInfo": {"modelName": "big-1"}},
    "y": {"type": 2, "thinking": {"text": "Late frost."}},
    "x": {"type": 2, "toolFormerData": TOOL},
    "w": {"type": 2, "text": "Sown.", "tokenCount": {"inputTokens": 30, "outputTokens": 4}},
    "v": {"type": 2, "text": ""},
}


def composer(name, bubbles, **more):
    headers = [{"bubbleId": key} for key in bubbles]
    data = {"composerId": name, "createdAt": T, "status": "completed", "fullConversationHeadersOnly": headers, **more}
    return [(f"composerData:{name}", data), *((f"bubbleId:{name}:{key}", bubbles[key]) for key in sorted(bubbles))]


def said(home):
    return [each for each in home.said() if each[2] and each[1] != "injected"]


def lay_composers(home):
    facts = {
        "workspaceIdentifier": {"uri": {"fsPath": "/garden"}},
        "trackedGitRepos": [{"branches": [{"branchName": "spring"}]}],
        "subagentInfo": {"parentComposerId": "c0"},
    }
    others = [*composer("draft", {}), ("composerData:gone", None), ("agentKv:blob:1", {"content": "Sown."})]
    rows = [*composer("c1", BUBBLES, **facts), *others]
    home.database(STATE, TABLES, cursorDiskKV=rows, ItemTable=[("cursorAuth/accessToken", "sesame")])


def test_a_composer_gives_its_records_facts_and_tokens(home):
    lay_composers(home)
    assert said(home) == [
        ("user", "message", "Sow the beans"),
        ("assistant", "reasoning", "Late frost."),
        ("assistant", "tool_call", "relativeWorkspacePath: beds.md"),
        ("tool", "tool_result", "ok: 1"),
        ("assistant", "message", "Sown."),
    ]
    records = home.records()
    assert records[2].meta["files"] == "beds.md"
    assert records[2].meta["access"] == "edit"
    assert records[-1].ends_turn is True
    (each,) = home.sessions().values()
    assert each.cwd == "/garden"
    assert each.branch == "spring"
    assert each.model == "big-1"
    assert each.parent == "c0"
    assert each.messages == 3
    assert home.tokens() == (30, 4, 0, 0)
    assert home.skipped() == {}


def test_headers_in_rows_of_their_own_order_bubbles_and_unnamed_ones_come_last(home):
    bubbles = [(f"bubbleId:c2:{key}", {"type": 1, "text": key}) for key in ("undone", "second", "first")]
    headers = [{"bubbleId": key} for key in ("first", "lost", "second")]
    home.database(
        STATE, TABLES, cursorDiskKV=[*composer("c2", {}), ("composerConvHeaders:c2:000000", headers), *bubbles]
    )
    assert [text for _, _, text in said(home)] == ["first", "second", "undone"]
    assert home.coverage().bad_lines == 1


def test_edits_and_deletions_that_are_only_in_the_wal_show(home):
    path = home.database(STATE, TABLES, cursorDiskKV=[*composer("c3", BUBBLES), *composer("c4", BUBBLES)])
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = wal")
        assert len(home.search("sown")) == 2
        edit = "UPDATE cursorDiskKV SET value = replace(value, ?, ?) WHERE key = ?"
        db.execute(edit, ("the beans", "the peas", "bubbleId:c4:z"))  # the newest row
        assert home.search("peas") == ["Sow the peas"]
        db.execute("INSERT INTO cursorDiskKV VALUES ('bubbleId:c4:w', ?)", [json.dumps({"type": 2, "text": "Done."})])
        assert [match.record.session for match in home.matches("sown")] == ["c3"]
        db.execute(edit, ("Sown", "Watered", "bubbleId:c3:w"))  # an older row, in place
        assert home.search("watered") == ["Watered."]
        db.execute("DELETE FROM cursorDiskKV WHERE key LIKE '%c3%'")
        assert {name: each.archived for name, each in home.sessions().items()} == {"c3": True, "c4": False}


def test_older_generations_take_their_folder_from_the_workspace(home):
    tools = [{"data": {"bubbleDataMap": json.dumps({"b": {"name": "read_file", "rawArgs": '{"path":"a"}'}})}}]
    inline = [{"type": 1, "text": "Weed", "timingInfo": {"clientStartTime": T + 0.5}}, {"type": 2, "bubbleId": "b"}]
    home.database(STATE, TABLES, cursorDiskKV=composer("c5", {}, conversation=inline, capabilities=tools))
    tab = {
        "tabId": "t5",
        "chatTitle": "Mulch",
        "bubbles": [{"type": "user", "text": "Bark?"}, {"type": "ai", "rawText": "Yes"}],
    }
    items = [
        ("composer.composerData", {"allComposers": [{"composerId": "c5"}]}),
        ("workbench.panel.aichat.view.aichat.chatdata", {"tabs": [tab, {"tabId": "empty", "bubbles": []}]}),
    ]
    home.database(f"{USER}/workspaceStorage/a1/state.vscdb", TABLES, ItemTable=items)
    home.write(f"{USER}/workspaceStorage/a1/workspace.json", {"folder": "vscode-remote://wsl%2Bx/home/%E5%9B%AD"})
    home.database(f"{USER}/workspaceStorage/a2/state.vscdb", TABLES)
    assert {name: (each.title, each.cwd, each.messages) for name, each in home.sessions().items()} == {
        "c5": ("Weed", "/home/园", 2),
        "t5": ("Mulch", "/home/园", 2),
    }
    assert home.tools() == {"read_file": 1}
    assert home.skipped() == {}


def row(role, text, *calls):
    return {"role": role, "message": {"content": [{"type": "text", "text": text}, *calls]}}


HOE = {"type": "tool_use", "name": "Shell", "input": {"command": "hoe"}}
TRANSCRIPT = [
    row("user", "<attached_files>seeds.md</attached_files>\n<user_query>\nSow the beans\n</user_query>"),
    row("assistant", "[REDACTED]", {"type": "tool_use", "name": "StrReplace", "input": {"path": "beds.md"}}),
    row("assistant", "Sown.\n\n[REDACTED]"),
    {"type": "turn_ended"},
]


def lay_transcripts(home):
    home.write(f"{PROJECT}/agent-transcripts/c6.txt", "user:\nSow the beans\n")
    home.jsonl(f"{PROJECT}/agent-transcripts/c6/c6.jsonl", TRANSCRIPT)
    home.jsonl(f"{PROJECT}/agent-transcripts/c6/subagents/c7.jsonl", [row("user", "Find a spade")])
    home.write(f"{PROJECT}/.workspace-trusted", {"workspacePath": "/my garden"})
    summaries = "CREATE TABLE conversation_summaries (conversationId, title)"
    home.database(".cursor/ai-tracking/ai-code-tracking.db", summaries, conversation_summaries=[("c6", "Beans")])


def test_a_transcript_gives_its_records_folder_and_parent(home):
    lay_transcripts(home)
    assert home.said(sessions="c6") == [
        ("user", "message", "Sow the beans"),
        ("user", "injected", "<attached_files>seeds.md</attached_files>"),
        ("assistant", "tool_call", "path: beds.md"),
        ("assistant", "message", "Sown."),
    ]
    last = home.records(sessions="c6")[-1]
    assert last.ends_turn is True
    assert "time_guessed" in last.meta
    assert [(each.title, each.cwd, each.parent) for _, each in sorted(home.sessions().items())] == [
        ("Beans", "/my garden", ""),
        ("Find a spade", "/my garden", "c6"),
    ]


def test_a_transcript_in_plain_text_is_split_into_records(home, monkeypatch):
    monkeypatch.setenv("CURSOR_DATA_DIR", str(home.path / "moved"))
    reply = "[Thinking] Dry.\n\nWatering.\n[Tool call] Shell\n  command: hose\n\n[Tool result]\n  wet\n\nDone."
    home.write(
        "moved/projects/p/agent-transcripts/c8.txt", f"user:\n<user_query>\nWater\n</user_query>\n\nassistant:\n{reply}"
    )
    assert home.said() == [
        ("user", "message", "Water"),
        ("assistant", "reasoning", "Dry."),
        ("assistant", "message", "Watering."),
        ("assistant", "tool_call", "command: hose"),
        ("tool", "tool_result", "wet"),
        ("assistant", "message", "Done."),
    ]


def test_a_conversation_in_the_database_and_a_transcript_is_one(home):
    plain = {key: BUBBLES[key] for key in "zw"} | {"w": {"type": 2, "text": "Sown."}}
    home.database(STATE, TABLES, cursorDiskKV=[*composer("c9", BUBBLES), *composer("c10", plain)])
    home.jsonl(f"{PROJECT}/agent-transcripts/c9.jsonl", TRANSCRIPT)
    home.jsonl(f"{PROJECT}/agent-transcripts/c10.jsonl", TRANSCRIPT[::2])
    assert [each.source for each in home.client.sessions(fresh=True)] == ["cursor-state"] * 2
    assert len(home.search("beans")) == 2
    assert len(home.search("sown")) == 2
    assert home.tools() == {"edit_file_v2": 1}


def lay_store(home):
    blobs = {}

    def blob(data):
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        name = hashlib.sha256(data).digest()
        blobs[name.hex()] = data
        return b"\x0a\x20" + name

    call = {"type": "tool-call", "toolCallId": "k", "toolName": "Shell", "args": {"command": "dig"}}
    blob({"role": "user", "content": "left over"})
    answer = blob(b"\x22\x7b" + json.dumps({"role": "assistant", "content": "Dug."}).encode() + b"\x7d\xff")
    prompt = blob({"role": "user", "content": [{"type": "text", "text": "<user_query>Dig</user_query>"}]})
    opening = [
        blob({"role": "system", "content": "Be kind."}),
        blob({"role": "user", "content": "<user_info>\nWorkspace Path: /plot\n</user_info>"}),
        prompt,
        blob({"role": "assistant", "content": [call]}),
        blob({"role": "tool", "content": [{"type": "tool-result", "toolCallId": "k", "result": "a stone"}]}),
    ]
    root = blob(blob(b"".join(opening[:3])) + b"".join(opening) + prompt + answer)
    header = {"agentId": "c11", "name": "New Agent", "createdAt": T, "latestRootBlobId": root[2:].hex()}
    home.database(
        ".cursor/chats/0f/c11/store.db",
        "CREATE TABLE meta (key, value); CREATE TABLE blobs (id PRIMARY KEY, data)",
        meta=[("0", json.dumps(header).encode().hex())],
        blobs=blobs.items(),
    )
    home.jsonl(f"{PROJECT}/agent-transcripts/c11.jsonl", [row("user", "<user_query>\nDig\n</user_query>")])


def test_the_store_of_the_cli_is_read_from_its_root(home):
    lay_store(home)
    assert [text for _, _, text in said(home)] == ["Dig", "command: dig", "a stone", "Dig", "Dug."]
    (each,) = home.client.sessions(fresh=True)
    assert each.title == "Dig"
    assert each.cwd == "/plot"
    assert each.resume == "cursor-agent --resume c11"


@pytest.mark.slow
def test_a_transcript_that_grows_moves_its_guessed_times_without_telling_watchers(home):
    name = f"{PROJECT}/agent-transcripts/t9.jsonl"
    os.utime(home.jsonl(name, [row("user", "Weed the bed"), row("assistant", "Weeding", HOE)]), (10**9, 10**9))
    assert len(home.search("weed", until="2002-01-01")) == 2
    assert home.events_of(name, [row("assistant", "Weeded")]) == [("added", "Weeded")]
    assert home.mid_turn("t9") is False
    assert len(home.search("weed", since="2002-01-01")) == 3
    assert home.search("weed", until="2002-01-01") == []
    fresh = shutil.copytree(home.path / ".cursor", home.path / "copy")
    assert home.stats().totals == home.stats(paths=fresh).totals
    assert [record.time for record in home.records()] == [record.time for record in home.records(paths=fresh)]
