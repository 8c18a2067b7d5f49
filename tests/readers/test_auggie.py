import json

from backtrail_service.facts import Edit, EditKind
from tests.support.facts import call_outcomes, outputs, standing
from tests.support.logs import at
from tests.support.rereading import SECRET, edits_in, is_stored

USAGE = {"type": 10, "token_usage": {"input_tokens": 3, "output_tokens": 4, "cache_read_input_tokens": 50}}


def document(history):
    return {"sessionId": "g1", "created": at(0), "agentState": {"modelId": "m"}, "chatHistory": history}


def exchange(second, **fields):
    return {"completed": True, "finishedAt": at(second), "exchange": {"request_id": f"r{second}", **fields}}


def call(name, tool, kind=5, **arguments):
    return {"type": kind, "tool_use": {"tool_use_id": name, "tool_name": tool, "input_json": json.dumps(arguments)}}


def result(name, content, is_error):
    return {"type": 1, "tool_result_node": {"tool_use_id": name, "content": content, "is_error": is_error}}


def lay_session(home):
    editor = {"type": 4, "ide_state_node": {"workspace_folders": [{"folder_root": "/work/hive"}]}}
    calls = [
        call("a", "launch-process", kind=7),
        call("a", "launch-process", command="smoke"),
        call("b", "save-file", path="bees.txt", file_content="calm"),
    ]
    failure = "Here are the results.\n<return-code>\n2\n</return-code>\n<output>\nNo smoke\n</output>"
    history = [
        exchange(
            1,
            request_message="Calm the bees",
            request_nodes=[{"type": 0, "text_node": {"content": "Calm the bees"}}, editor],
            response_nodes=[{"type": 8, "thinking": {"summary": "Smoke helps"}}, *calls, USAGE],
        ),
        exchange(
            2,
            request_nodes=[result("a", failure, True), result("b", "Saved", False)],
            response_nodes=[{"type": 0, "content": "They are calm"}, USAGE],
        ),
    ]
    home.write(".augment/session.json", {"accessToken": SECRET, "messages": [{"role": "user", "content": SECRET}]})
    home.write(".augment/sessions/g1.json", document(history))


def test_a_session_gives_its_records_facts_and_tokens(home):
    lay_session(home)
    session = home.sessions(agents="auggie")["g1"]
    assert [said for said in home.said() if not said[1].startswith("tool")] == [
        ("user", "message", "Calm the bees"),
        ("assistant", "reasoning", "Smoke helps"),
        ("assistant", "message", "They are calm"),
    ]
    assert home.tools() == {"launch-process": 1, "save-file": 1}
    assert call_outcomes(home) == [("failed", 2), ("succeeded", None)]
    assert outputs(home)[0].startswith("No smoke")
    assert home.records()[3].meta["access"] == "edit"
    assert session.cwd == "/work/hive"
    assert session.model == "m"
    assert session.resume == "auggie --resume g1"
    assert standing(home, "g1") == ("done", "")
    assert home.tokens() == (6, 8, 100, 0)
    assert not is_stored(home, SECRET)


def test_a_summary_is_not_the_users_and_an_odd_exchange_costs_only_itself(home):
    summary = exchange(1, request_message="So far: bees") | {"isHistorySummary": True}
    home.write(".augment/sessions/g1.json", document([summary, {"exchange": 5}, exchange(2, request_message="More")]))
    assert home.said() == [("user", "summary", "So far: bees"), ("user", "message", "More")]


def test_numbered_replacements_and_saved_files_are_edits(home):
    numbered = {"old_str_1": "wasp", "new_str_1": "bee", "old_str_2": "nest", "new_str_2": ""}
    calls = [
        call("a", "str-replace-editor", command="str_replace", path="hive", **numbered),
        call("b", "save-file", path="jar", file_content="honey"),
    ]
    path = home.write(".augment/sessions/g1.json", document([exchange(1, response_nodes=calls)]))
    assert edits_in(path) == [
        Edit("hive", EditKind.REPLACE, "wasp", "bee"),
        Edit("hive", EditKind.REPLACE, "nest", ""),
        Edit("jar", EditKind.WRITE, new="honey"),
    ]
