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
    assert (home.sessions(), home.coverage().bad_lines) == ({}, 0)


def test_windsurf_chats_of_older_builds_are_read(home):
    tab = {"tabId": "w1", "bubbles": [{"type": 1, "text": "Trim the sail"}, {"type": 2, "rawText": "Trimmed."}]}
    home.database(
        ".config/Windsurf/User/workspaceStorage/a/state.vscdb",
        "CREATE TABLE ItemTable (key, value)",
        ItemTable=[("aiChat.chatdata", {"tabs": [tab]})],
    )
    assert home.said(agents="windsurf") == [("user", "message", "Trim the sail"), ("assistant", "message", "Trimmed.")]
