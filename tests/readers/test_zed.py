import json

import zstandard

DATABASE = ".local/share/zed/threads/threads.db"
SCHEMA = "CREATE TABLE IF NOT EXISTS threads(id PRIMARY KEY, summary, updated_at, data_type, data, folder_paths)"
USE = {"id": "u", "name": "edit_file", "input": {"path": "mast.rs"}}
THREAD = {
    "version": "0.3.0",
    "model": {"model": "m"},
    "initial_project_snapshot": {"worktree_snapshots": [{"git_state": {"current_branch": "rig"}}]},
    "cumulative_token_usage": {"input_tokens": 9, "output_tokens": 4, "cache_read_input_tokens": 70},
    "request_token_usage": {"a": {"input_tokens": 2}},
    "messages": [
        {"User": {"id": "a", "content": [{"Text": "Raise the mast"}, {"Mention": {"content": "fn mast()"}}]}},
        {
            "Agent": {
                "content": [{"Thinking": {"text": "Hm"}}, {"ToolUse": USE}],
                "tool_results": {"u": {"content": {"Text": "Edited"}}},
            }
        },
        "Resume",
        {"Agent": {"content": [{"Text": "It stands"}]}},
        {"Compaction": {"Summary": "Rigging"}},
    ],
}


def lay(home, name, thread, minute=0, folders="/work/boat\n/work/dock"):
    packed = zstandard.ZstdCompressor(write_content_size=False).compress(json.dumps(thread).encode())
    home.database(DATABASE, SCHEMA, threads=[(name, "Mast", f"2026-03-01T09:0{minute}:00Z", "zstd", packed, folders)])


def test_a_compressed_thread_gives_its_records_facts_and_tokens(home):
    lay(home, "z1", THREAD)
    assert home.said() == [
        ("user", "message", "Raise the mast"),
        ("user", "injected", "fn mast()"),
        ("assistant", "reasoning", "Hm"),
        ("assistant", "tool_call", "path: mast.rs"),
        ("tool", "tool_result", "Edited"),
        ("assistant", "message", "It stands"),
        ("assistant", "summary", "Rigging"),
    ]
    session = home.sessions()["z1"]
    call = home.records()[3]
    assert session.title == "Mast"
    assert session.cwd == "/work/boat"
    assert session.branch == "rig"
    assert session.model == "m"
    assert call.meta["access"] == "edit"
    assert call.meta["time_guessed"] == "true"
    assert home.tokens() == (9, 4, 70, 0)


def test_an_older_thread_is_read_and_a_sub_agent_names_its_parent(home):
    messages = [
        {"role": "user", "segments": [{"type": "text", "text": "Tar the hull"}], "context": "hull.rs"},
        {
            "role": "assistant",
            "segments": [],
            "tool_uses": [USE],
            "tool_results": [{"tool_use_id": "u", "content": "Ok"}],
        },
    ]
    old = ("z2", "Hull", "2025-06-01T00:00:00Z", "json", {"version": "0.2.0", "messages": messages}, ["/work/hull"])
    home.database(DATABASE, SCHEMA, threads=[old])
    lay(home, "z3", THREAD | {"subagent_context": {"parent_thread_id": "z2"}})
    assert [part for _, part, _ in home.said(sessions="z2")] == ["message", "injected", "tool_call", "tool_result"]
    sessions = home.sessions()
    assert sessions["z2"].cwd == "/work/hull"
    assert sessions["z3"].parent == "z2"
    assert sessions["z3"].relation == "subagent"


def test_a_damaged_thread_or_an_unknown_version_is_reported_and_loses_nothing(home):
    lay(home, "z4", THREAD)
    lay(home, "z5", THREAD | {"version": "9.0.0"})
    assert len(home.search("stands")) == 2
    home.database(DATABASE, "UPDATE threads SET data = x'00' WHERE id = 'z4'")
    lay(home, "z6", THREAD)
    reason = home.skipped()["threads.db"]
    assert "z4 is damaged" in reason
    assert "9.0.0" in reason
    assert len(home.search("stands")) == 3
    assert not any(session.archived for session in home.sessions().values())
