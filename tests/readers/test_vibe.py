import json

from backtrail_service.facts import Edit, EditKind
from tests.support.facts import call_outcomes, standing
from tests.support.logs import at
from tests.support.rereading import SECRET, edits_in, is_stored

SESSIONS = ".vibe/logs/session"
PROMPT = {"role": "user", "content": "Salt the soup", "message_id": "m1"}
ANSWER = {"role": "assistant", "content": "Salted", "message_id": "m9"}


def metadata(session, steps=2, sent=100, received=10, **more):
    return {
        "session_id": session,
        "start_time": at(0),
        "end_time": at(60),
        "title": "Soup",
        "git_branch": "broth",
        "environment": {"working_directory": "/work/pot"},
        "stats": {"steps": steps, "session_prompt_tokens": sent, "session_completion_tokens": received},
        "config": {"active_model": "big", "models": [{"alias": "big", "name": "big-2"}], "mcp_servers": [SECRET]},
        **more,
    }


def step(call, tool, output, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return [
        {"role": "assistant", "content": "", "tool_calls": [{"id": call, "function": function}]},
        {"role": "tool", "name": tool, "tool_call_id": call, "content": output},
    ]


def lay_session(home):
    rows = [
        PROMPT,
        {"role": "user", "content": "Plan mode is on", "injected": True},
        *step("a", "bash", "<tool_error>bash failed: Command failed: 'x'\nReturn code: 3</tool_error>", command="x"),
        *step("b", "bash", "stdout: ok\nstderr: \nreturncode: 0", command="y"),
        *step("c", "write_file", "path: soup\nbytes_written: 4", path="soup", content="salt"),
        *step("d", "bash", "<user_cancellation>User cancelled the operation.</user_cancellation>", command="z"),
        ANSWER,
    ]
    home.write(f"{SESSIONS}/session_1_v1/meta.json", metadata("v1"))
    home.jsonl(f"{SESSIONS}/session_1_v1/messages.jsonl", rows)


def test_a_session_gives_its_records_facts_and_tokens(home):
    lay_session(home)
    session = home.sessions(agents="vibe")["v1"]
    assert home.said()[:2] == [("user", "message", "Salt the soup"), ("user", "injected", "Plan mode is on")]
    assert call_outcomes(home) == [("failed", 3), ("succeeded", 0), ("succeeded", None), ("declined", None)]
    assert session.title == "Soup"
    assert session.cwd == "/work/pot"
    assert session.branch == "broth"
    assert session.model == "big-2"
    assert session.resume == "vibe --resume v1"
    assert standing(home, "v1") == ("done", "")
    assert home.tokens() == (100, 10, 0, 0)
    assert not is_stored(home, SECRET)


def test_totals_that_a_compaction_carries_over_count_once(home):
    home.write(f"{SESSIONS}/session_1_v1/meta.json", metadata("v1"))
    home.jsonl(f"{SESSIONS}/session_1_v1/messages.jsonl", [PROMPT, ANSWER])
    home.write(f"{SESSIONS}/session_2_v2/meta.json", metadata("v2", 4, 130, 15, parent_session_id="v1"))
    home.jsonl(
        f"{SESSIONS}/session_2_v2/messages.jsonl", [PROMPT | {"message_id": "n1"}, ANSWER | {"message_id": "n2"}]
    )
    assert home.tokens(sessions="v2") == (30, 5, 0, 0)


def test_a_fork_counts_from_zero_and_its_copies_are_found_once(home):
    home.write(f"{SESSIONS}/session_1_v1/meta.json", metadata("v1"))
    home.jsonl(f"{SESSIONS}/session_1_v1/messages.jsonl", [PROMPT, ANSWER])
    forked = metadata("v2", 1, 130, 15, parent_session_id="v1", start_time=at(90), end_time=at(99))
    home.write(f"{SESSIONS}/session_2_v2/meta.json", forked)
    home.jsonl(f"{SESSIONS}/session_2_v2/messages.jsonl", [PROMPT, ANSWER, {"role": "user", "content": "Stir"}])
    assert home.tokens(sessions="v2") == (130, 15, 0, 0)
    assert home.search("Salted") == ["Salted"]


def test_the_settings_move_the_logs_and_a_subagent_lies_within_its_parent(home):
    home.write(".vibe/config.toml", '[session_logging]\nsave_dir = "~/moved"\n')
    home.write("moved/session_1_v1/meta.json", metadata("v1"))
    home.jsonl("moved/session_1_v1/messages.jsonl", [PROMPT])
    home.write("moved/session_1_v1/agents/explore_1/meta.json", metadata("v3"))
    home.jsonl("moved/session_1_v1/agents/explore_1/messages.jsonl", [ANSWER])
    helper = home.sessions()["v3"]
    assert helper.relation == "subagent"
    assert helper.parent == "v1"


def test_blocks_of_search_and_replace_are_edits(home):
    blocks = "<<<<<<< SEARCH\nsugar\n=======\nsalt\n>>>>>>> REPLACE"
    rows = step("a", "search_replace", "file: soup", file_path="soup", content=blocks)
    path = home.jsonl(f"{SESSIONS}/session_1_v1/messages.jsonl", rows)
    assert edits_in(path) == [Edit("soup", EditKind.REPLACE, "sugar", "salt")]


def lay_first_format(home):
    described = metadata("v0")
    described["agent_config"] = described.pop("config")
    rows = [
        {"role": "system", "content": "Cook well"},
        PROMPT,
        *step("a", "bash", "stdout: \nreturncode: 0", command="x"),
    ]
    home.write(f"{SESSIONS}/session_20260301_090000_v0.json", {"metadata": described, "messages": [*rows, ANSWER]})


def test_the_first_format_is_one_document(home):
    lay_first_format(home)
    session = home.sessions(agents="vibe")["v0"]
    assert home.said()[:2] == [("system", "injected", "Cook well"), ("user", "message", "Salt the soup")]
    assert call_outcomes(home) == [("succeeded", 0)]
    assert session.cwd == "/work/pot"
    assert session.model == "big-2"
    assert session.resume == "vibe --resume v0"
    assert standing(home, "v0") == ("done", "")
    assert home.tokens() == (100, 10, 0, 0)
    assert not is_stored(home, SECRET)


def test_a_resumed_session_that_names_no_parent_is_found_once_and_a_like_one_apart(home):
    plain = {"role": "user", "content": "Salt the soup"}
    starts = {"v1": [PROMPT], "v2": [PROMPT], "v3": [plain], "v4": [plain]}
    for second, (name, rows) in enumerate(starts.items()):
        home.write(f"{SESSIONS}/session_1_{name}/meta.json", metadata(name, start_time=at(second)))
        home.jsonl(f"{SESSIONS}/session_1_{name}/messages.jsonl", [*rows, {"role": "assistant", "content": name}])
    assert {match.record.session for match in home.matches("Salt the soup")} == {"v1", "v3", "v4"}
