from tests.support.facts import call_outcomes, standing
from tests.support.logs import text, tool_use
from tests.support.rereading import SECRET, is_stored

TIME = "2026-03-01 09:00:00.000"


def said(key, role, *content, **more):
    return {"id": key, "role": role, "content": list(content), "timestamp": TIME, **more}


def result(call, tool, output, **more):
    return {"type": "tool_result", "id": call, "name": tool, "output": [text(output)], **more}


def first_form(pairs):
    return {"agent": {"memory": {"content": pairs}, "_sys_prompt": SECRET}}


def lay_first_form(home):
    pairs = [
        [said("u", "user", text("Feed the cat")), []],
        [said("h", "user", text("Be brief")), ["hint"]],
        [said("a", "assistant", tool_use("c", "execute_shell_command", command="feed")), []],
        [said("r", "system", result("c", "execute_shell_command", "Command failed with exit code 5.")), []],
        [said("b", "assistant", text("No food")), []],
    ]
    chat = {"name": "Cat", "user_id": "me", "session_id": "dm:1", "channel": "console"}
    home.write(".copaw/workspaces/default/chats.json", {"chats": [chat]})
    home.write(".copaw/workspaces/default/agent.json", {"messages": [{"role": "user", "content": SECRET}]})
    home.write(".copaw/workspaces/default/sessions/console/me_dm--1.json", first_form(pairs))


def test_messages_are_paired_with_their_marks_in_the_first_form(home):
    lay_first_form(home)
    assert home.said(agents="qwenpaw") == [
        ("user", "message", "Feed the cat"),
        ("user", "injected", "Be brief"),
        ("assistant", "tool_call", "command: feed"),
        ("tool", "tool_result", "Command failed with exit code 5."),
        ("assistant", "message", "No food"),
    ]
    assert call_outcomes(home) == [("failed", 5)]
    assert home.sessions()["default-console-me_dm--1"].title == "Cat"
    assert standing(home, "default-console-me_dm--1") == ("done", "")
    assert not is_stored(home, SECRET)


def test_one_message_holds_a_whole_reply_in_the_second_form(home):
    call = {"type": "tool_call", "id": "c", "name": "write_file", "input": '{"file_path": "bowl"}'}
    usage = {"input_tokens": 50, "output_tokens": 6, "cache_input_tokens": 40}
    reply = said("a", "assistant", call, result("c", "write_file", "No", state="denied"), text("Denied"), usage=usage)
    state = {"summary": "The cat is hungry", "context": [said("u", "user", text("Fill it")), reply]}
    home.write(".qwenpaw/workspaces/default/sessions/me.json", {"agent": {"state": state}})
    assert home.said()[0] == ("assistant", "summary", "The cat is hungry")
    assert call_outcomes(home) == [("declined", None)]
    assert [record.text for record in home.records() if record.ends_turn] == ["Denied"]
    assert home.tokens() == (10, 6, 40, 0)


def test_files_of_one_name_in_two_workspaces_are_two_sessions(home):
    for workspace in ("cats", "dogs"):
        pairs = [[said(workspace, "user", text(f"Feed the {workspace}")), []]]
        home.write(f".copaw/workspaces/{workspace}/sessions/me.json", first_form(pairs))
    assert set(home.sessions()) == {"cats-me", "dogs-me"}


def test_the_steps_of_a_reply_have_times_of_their_own(home):
    called = "2026-03-01T09:00:20"
    finished = "2026-03-01T09:05:00"
    call = tool_use("c", "execute_shell_command", command="feed") | {"created_at": called}
    fed = result("c", "execute_shell_command", "Fed", created_at="2026-03-01T09:04:00")
    state = {"context": [said("a", "assistant", call, fed, text("Full"), finished_at=finished)]}
    home.write(".qwenpaw/workspaces/default/sessions/me.json", {"agent": {"state": state}})
    assert [record.time for record in home.records()] == [called, called, finished]
