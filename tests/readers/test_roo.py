import json

import pytest

T = 1_790_000_000_000
USER = ".config/Code/User"
ROO = f"{USER}/globalStorage/rooveterinaryinc.roo-cline"
CONTEXT = (
    "<environment_details>\n<model>big-3</model>\n# Current Workspace Directory (/pond) Files\n</environment_details>"
)


def write_task(home, storage, name):
    def call(key, tool, **arguments):
        return {"type": "tool_use", "id": key, "name": tool, "input": arguments}

    answer = {"type": "tool_result", "tool_use_id": "c1", "content": "<user_message>\nThe carp\n</user_message>"}
    rows = [
        {"role": "user", "content": [{"type": "text", "text": text} for text in ("<task>Feed</task>", CONTEXT)]},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Unclear."}], "encrypted_content": "zz"},
        {"role": "assistant", "content": [call("c1", "ask_followup_question", question="Which fish?")]},
        {"role": "user", "content": [answer]},
        {"role": "assistant", "content": "So far: carp.", "isSummary": True},
        {"role": "assistant", "content": [call("c2", "apply_diff", path="menu.md")], "reasoning_content": "Edit."},
    ]
    home.write(f"{storage}/tasks/{name}/api_conversation_history.json", [row | {"ts": T} for row in rows])
    requests = [
        {"tokensIn": 100, "tokensOut": 4, "cacheReads": 70, "cacheWrites": 20},
        {"tokensIn": 3, "cacheReads": 9},
    ]
    screen = [{"ts": T + n, "say": "api_req_started", "text": json.dumps(each)} for n, each in enumerate(requests)]
    home.write(f"{storage}/tasks/{name}/ui_messages.json", screen)


@pytest.mark.parametrize(("agent", "storage"), [("roo", ROO), ("kilo", f"{USER}/globalStorage/kilocode.kilo-code")])
def test_a_task_with_native_tools_gives_its_records_facts_and_tokens(home, agent, storage):
    write_task(home, storage, "t1")
    records = [record for record in home.records() if record.text and record.part != "injected"]
    assert [(record.role, record.part, record.text) for record in records] == [
        ("user", "message", "Feed"),
        ("assistant", "reasoning", "Unclear."),
        ("assistant", "message", "Which fish?"),
        ("user", "message", "The carp"),
        ("assistant", "summary", "So far: carp."),
        ("assistant", "reasoning", "Edit."),
        ("assistant", "tool_call", "path: menu.md"),
    ]
    assert records[-1].meta["files"] == "menu.md"
    assert records[-1].meta["access"] == "edit"
    assert home.tokens() == (13, 4, 79, 20)
    assert home.tools() == {"ask_followup_question": 1, "apply_diff": 1}
    for options in ({}, {"paths": storage}):
        each = home.sessions(**options)["t1"]
        assert each.agent == agent
        assert each.title == "Feed"
        assert each.cwd == "/pond"
        assert each.model == "big-3"


def test_a_subtask_is_found_in_storage_that_the_settings_moved(home):
    (home.path / ROO).mkdir(parents=True)
    setting = '"roo-cline.customStoragePath"'
    moved = json.dumps(str(home.path / "my [roo]"))
    home.write(f"{USER}/settings.json", f'{{\n  // {setting}: "/old",\n  {setting}: {moved},\n}}')
    write_task(home, "my [roo]", "t2")
    home.write("my [roo]/tasks/t2/history_item.json", {"task": "Supper", "workspace": "/lake", "parentTaskId": "t0"})
    each = home.sessions()["t2"]
    assert each.title == "Supper"
    assert each.cwd == "/lake"
    assert each.parent == "t0"
    assert each.relation == "subagent"
