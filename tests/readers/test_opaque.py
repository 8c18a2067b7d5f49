from pathlib import Path

import pytest

STORES = {
    "windsurf-cascade": ".codeium/windsurf/cascade/1f.pb",
    "jetbrains-copilot": ".config/github-copilot/py/chat-agent-sessions/a/copilot-agent-sessions-nitrite.db",
}


@pytest.mark.parametrize("source", STORES)
def test_a_store_that_cannot_be_read_is_found_and_never_shown_as_empty(home, source):
    path = home.write(STORES[source], b"H:2,block:4" + bytes(range(256)))
    home.write(".config/github-copilot/apps.json", {"oauth_token": "sesame"})
    assert [each.name for each in home.client.locate().sources] == [source]
    assert home.skipped()[path.name].startswith("was found, and is unreadable")
    assert home.sessions() == {}
    assert home.coverage().bad_lines == 0


def lay_windsurf_chats(home):
    tab = {"tabId": "w1", "bubbles": [{"type": 1, "text": "Trim the sail"}, {"type": 2, "rawText": "Trimmed."}]}
    home.database(
        ".config/Windsurf/User/workspaceStorage/a/state.vscdb",
        "CREATE TABLE ItemTable (key, value)",
        ItemTable=[("aiChat.chatdata", {"tabs": [tab]})],
    )


def test_windsurf_chats_of_older_builds_are_read(home):
    lay_windsurf_chats(home)
    assert home.said(agents="windsurf") == [("user", "message", "Trim the sail"), ("assistant", "message", "Trimmed.")]


@pytest.mark.slow
def test_doctor_only_warns_of_such_stores_and_not_at_all_of_workspaces_without_chats(own):
    for path in (*STORES.values(), ".config/Trae/ModularData/ai-agent/database.db"):
        own.write(path, bytes(range(256)))
    own.write(".yottamemory/private/ann/prefs/2026-03-01-0001.md.enc", b"YTMENC1")
    for app in ("Code", "Cursor", "Windsurf", "Trae"):
        own.database(f".config/{app}/User/workspaceStorage/a/state.vscdb", "CREATE TABLE ItemTable (key, value)")
    own.write(".config/Code/User/workspaceStorage/a/chatSessions/new.json", {"version": 3, "requests": []})
    findings = [check for check in own.client.diagnose() if check.status in ("fault", "warning")]
    roots = (*STORES, "trae-encrypted", "yottamemory-private")
    assert {check.status for check in findings} == {"warning"}
    assert sorted(check.name for check in findings) == sorted(["file"] * 4 + [f"root {name}" for name in roots])
    own.write(".continue/sessions/odd.json", {"encrypted": "and unreadable"})
    assert [check.name for check in own.client.diagnose() if check.status == "fault"] == ["root continue-sessions"]


def test_windsurf_extensions_are_not_searched(home):
    for name in ("top", "talks/old/deep", "extensions/model/labels"):
        home.write(f".windsurf/{name}.pbtxt", "name: sail")
    assert sorted(Path(each.path).name for each in home.client.locate().sources) == ["deep.pbtxt", "top.pbtxt"]
