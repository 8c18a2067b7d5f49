"""Logs in unusual places, rows that are edited in place, and databases that are odd in part."""

import asyncio
import json
import sqlite3
from contextlib import closing

import pytest

from backtrail_service.readers.database import Database
from backtrail_service.readers.shapes import fingerprints
from tests.readers.test_cursor import STATE, TABLES, composer
from tests.readers.test_goose import DATABASE as GOOSE

HERMES = ".hermes/state.db"
HERMES_MESSAGES = "CREATE TABLE messages (session_id, role, content, timestamp, tool_calls, tool_name)"
GOOSE_MESSAGES = "CREATE TABLE messages (session_id, role, content_json, created_timestamp)"
WORDS = ("sow beans", "dig beds", "cut hedge")


def test_sandboxed_editors_open_source_builds_and_clis_are_found(home):
    task_folders = {
        ".var/app/com.vscodium.codium/config/VSCodium/User/globalStorage/saoudrizwan.claude-dev": "cline",
        "snap/code/current/.config/Code/User/globalStorage/rooveterinaryinc.roo-cline": "roo",
        ".vscode-mock/global-storage": "roo",
        ".kilocode/cli/global": "kilo",
    }
    editors = (
        ".var/app/com.visualstudio.code/config/Code",
        ".var/app/com.visualstudio.code-oss/config/Code - OSS",
        "snap/codium/current/.config/VSCodium",
        ".config/Code - OSS",
        ".vscodium-server/data",
    )
    for number, folder in enumerate(task_folders):
        home.write(f"{folder}/tasks/t{number}/api_conversation_history.json", [{"role": "user", "content": folder}])
    for number, folder in enumerate(editors):
        chat = {"sessionId": f"e{number}", "requests": [{"message": {"text": folder}, "response": []}]}
        home.write(f"{folder}/User/workspaceStorage/w/chatSessions/e{number}.json", chat)
    found = {record.text: record.agent for record in home.records()}
    assert found == task_folders | dict.fromkeys(editors, "vscode-copilot")


def lay_databases(home):
    """Write three messages for each agent, with no table but theirs. Return the statements that edit the first."""
    bubbles = {str(number): {"type": 1, "text": text} for number, text in enumerate(WORDS)}
    home.database(STATE, f"{TABLES} DROP TABLE ItemTable", cursorDiskKV=composer("c", bubbles))
    home.database(HERMES, HERMES_MESSAGES, messages=[("h", "user", text, 1.79e9, None, None) for text in WORDS])
    home.database(GOOSE, GOOSE_MESSAGES, messages=[("g", "user", [{"text": text}], 1.79e9) for text in WORDS])
    cells = {STATE: ("cursorDiskKV", "value"), HERMES: ("messages", "content"), GOOSE: ("messages", "content_json")}
    return {
        name: f"UPDATE {table} SET {column} = replace({column}, 'beans', 'leeks')"
        for name, (table, column) in cells.items()
    }


@pytest.mark.slow
@pytest.mark.parametrize("fixture", ["home", "own"], ids=["running", "stopped"])
def test_a_message_that_is_edited_in_place_to_the_same_length_is_read_again(fixture, request):
    home = request.getfixturevalue(fixture)
    edits = lay_databases(home)
    assert len(home.search("sow beans")) == 3
    if fixture == "own":
        home.stop()
    for name, edit in edits.items():
        home.database(name, edit)
    assert sorted(match.record.agent for match in home.matches("sow leeks")) == ["cursor", "goose", "hermes"]
    assert home.search("sow beans") == []


def test_past_the_budget_only_the_newest_sessions_are_hashed(tmp_path, monkeypatch):
    path = tmp_path / "large.db"

    async def read():
        async with Database(str(path)) as db:
            return await fingerprints.session_fingerprints(db, "messages")

    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("CREATE TABLE messages (session_id, content)")
        db.executemany("INSERT INTO messages VALUES (?, 'a')", [("old",), ("cut",), ("cut",), ("new",)])
        monkeypatch.setattr(fingerprints, "HASHED_BYTES", path.stat().st_size // 4)
        before = asyncio.run(read())
        db.execute("UPDATE messages SET content = 'b'")
        db.execute("DELETE FROM messages WHERE rowid = 2")
    after = asyncio.run(read())
    assert after["new"] != before["new"]
    assert after["cut"] != before["cut"]
    assert after["old"] == before["old"]


def test_an_odd_row_costs_only_itself(home):
    deep = "[" * 1005 + '"x"' + "]" * 1005  # the parser takes it, and no Python recurses that far
    call = {"kind": "toolInvocationSerialized", "toolId": "read", "resultDetails": {"output": "DEEP"}}
    requests = [{"message": {"text": text}, "response": []} for text in WORDS]
    requests[1]["response"] = [call]
    chat = json.dumps({"sessionId": "v", "requests": requests}).replace('"DEEP"', deep)
    home.write(".config/Code/User/workspaceStorage/w/chatSessions/v.json", chat)
    said = [{"role": "user", "content": text} for text in WORDS]
    snapshot = {"session_id": "h", "platform": "cli", "messages": [said[0], 7, *said[1:]]}
    home.write(".hermes/sessions/session_h.json", snapshot)
    rows = [("g", "user", [{"text": text}], 1.79e9) for text in WORDS]
    home.database(GOOSE, GOOSE_MESSAGES, messages=[rows[0], ("g", None, b"\xff\xfe", None), *rows[1:]])
    assert sorted(record.text for record in home.records() if record.text) == sorted(WORDS * 3)
    assert home.coverage().bad_lines == 3
