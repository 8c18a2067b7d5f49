T = 1_790_000_000_000
USER = ".config/Code/User"
WORKSPACE = f"{USER}/workspaceStorage/ab12"
ITEMS = "CREATE TABLE IF NOT EXISTS ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)"

REQUEST = {
    "timestamp": T,
    "modelId": "copilot/big-1",
    "message": {"text": "Why is the bread flat?", "parts": [{"text": "Why is the bread flat?"}]},
    "response": [
        {"kind": "thinking", "value": "Old yeast?"},
        {"value": "See "},
        {"kind": "inlineReference", "inlineReference": {"path": "/bakery/dough.md"}},
        {"value": " first."},
        {
            "kind": "toolInvocationSerialized",
            "toolId": "run_in_terminal",
            "toolCallId": "c1",
            "isConfirmed": {"type": 1},
            "toolSpecificData": {"commandLine": {"original": "proof --long"}},
        },
        {"kind": "textEditGroup", "uri": {"path": "/bakery/oven.md"}},
        {"kind": "somethingNew", "value": "noise"},
        {"kind": "markdownContent", "content": {"value": "It rose."}},
    ],
    "result": {
        "metadata": {
            "promptTokens": 40,
            "outputTokens": 6,
            "toolCallRounds": [
                {
                    "response": "It rose.",
                    "toolCalls": [{"id": "c1__vscode-7", "arguments": '{"command": "proof --long"}'}],
                }
            ],
            "toolCallResults": {"c1__vscode-7": {"content": [{"value": {"node": {"children": [{"text": "2 h"}]}}}]}},
        }
    },
}


def chat(name, *requests, **more):
    return {"version": 3, "sessionId": name, "creationDate": T, "requests": list(requests), **more}


def test_a_session_gives_its_records_facts_and_tokens(home):
    home.write(f"{WORKSPACE}/workspace.json", {"folder": "file:///c%3A/my%20bakery"})
    home.write(f"{WORKSPACE}/chatSessions/s1.json", chat("s1", REQUEST, customTitle="Bread"))
    assert home.said() == [
        ("user", "message", "Why is the bread flat?"),
        ("assistant", "reasoning", "Old yeast?"),
        ("assistant", "message", "See dough.md first.\nIt rose."),
        ("assistant", "tool_call", "command: proof --long"),
        ("tool", "tool_result", "2 h"),
    ]
    records = home.records()
    assert records[2].meta["files"] == "/bakery/oven.md"
    assert records[2].meta["access"] == "edit"
    assert records[-1].ends_turn is True
    assert home.tokens() == (40, 6, 0, 0)
    assert home.tools() == {"run_in_terminal": 1}
    each = home.sessions()["s1"]
    assert each.agent == "vscode-copilot"
    assert each.title == "Bread"
    assert each.cwd == "c:/my bakery"
    assert each.model == "big-1"


def test_a_patch_log_is_replayed_and_outranks_its_document(home):
    name = f"{USER}/globalStorage/emptyWindowChatSessions/s2"
    home.write(f"{name}.json", chat("s2", REQUEST))
    patches = [
        {"kind": 0, "v": chat("s2", customTitle="Draft")},
        {"kind": 2, "k": ["requests"], "v": [{"message": {"text": "Rye?"}, "response": [{"value": "Dens"}]}]},
    ]
    home.jsonl(f"{name}.jsonl", patches)
    assert [record.ends_turn for record in home.records()] == [False, False]
    later = [
        {"kind": 2, "k": ["requests", 0, "response"], "i": 0, "v": [{"value": "Denser."}, {"value": " Oops"}]},
        {"kind": 2, "k": ["requests", 0, "response"], "i": 1},
        {"kind": 1, "k": ["requests", 0, "result"], "v": {"metadata": {"outputTokens": 2}}},
        {"kind": 1, "k": ["requests", 7, "result"], "v": {}},
        {"kind": 3, "k": ["customTitle"]},
        {"kind": 9},
    ]
    home.append(f"{name}.jsonl", later)
    assert home.said() == [("user", "message", "Rye?"), ("assistant", "message", "Denser.")]
    assert home.sessions()["s2"].title == "Rye?"
    assert home.tokens() == (0, 2, 0, 0)
    assert home.coverage().bad_lines == 1


def test_a_fork_counts_only_its_own(home):
    shared = REQUEST | {"timestamp": T + 1000}
    own = {"timestamp": T + 9000, "message": {"text": "And spelt?"}, "result": {"promptTokens": 1}}
    home.write(f"{WORKSPACE}/chatSessions/s3.json", chat("s3", shared))
    home.write(f"{WORKSPACE}/chatSessions/f3.json", chat("f3", shared, own, creationDate=T + 8000))
    assert len(home.search("flat")) == 1
    assert home.tokens() == (41, 6, 0, 0)
    assert home.sessions()["f3"].parent == "s3"


def test_only_what_is_missing_is_reported(home):
    home.write(f"{WORKSPACE}/chatSessions/opened.json", chat("opened"))
    home.write(f"{WORKSPACE}/chatSessions/future.json", chat("future", REQUEST, version=4))
    home.jsonl(f"{WORKSPACE}/chatSessions/headless.jsonl", [{"kind": 1, "k": ["customTitle"], "v": "x"}])
    home.database(f"{USER}/globalStorage/state.vscdb", ITEMS, ItemTable=[("secret://account", "sesame")])
    skipped = home.skipped()
    assert skipped.keys() == {"future.json", "headless.jsonl"}
    assert home.sessions().keys() == {"future"}
    assert "format version" in skipped["future.json"]
    assert not home.search("sesame")


def test_sessions_of_old_builds_are_found_in_a_portable_install(home, monkeypatch):
    monkeypatch.setenv("VSCODE_PORTABLE", str(home.path / "stick"))
    old = {"sessionId": "s4", "requests": [{"message": "Knead?", "response": [{"value": "Gently."}]}]}
    home.database(
        "stick/user-data/User/workspaceStorage/a/state.vscdb", ITEMS, ItemTable=[("interactive.sessions", [old])]
    )
    assert home.said() == [("user", "message", "Knead?"), ("assistant", "message", "Gently.")]
