import pytest

from backtrail_service.facts import Edit, EditKind
from backtrail_service.readers.agents.openhands.first_generation import SessionReader
from tests.support.facts import call_outcomes, standing
from tests.support.logs import at, text
from tests.support.one_agent import TOKEN, assert_token_is_not_stored, edits_read

FOLDER = ".openhands/conversations/0a0a0a0a000040008000000000000001"
ID = "0a0a0a0a-0000-4000-8000-000000000001"
SPENT = {"model": "m", "prompt_tokens": 53, "completion_tokens": 8, "cache_read_tokens": 50}
STATE = {
    "agent": {"llm": {"model": "m", "api_key": TOKEN}},
    "workspace": {"working_dir": "/w"},
    "secret_registry": {"text": TOKEN},
    "stats": {"usage_to_metrics": {"agent": {"token_usages": [SPENT], "accumulated_token_usage": SPENT}}},
}


def event(second, kind, source="agent", **more):
    return {"id": f"e{second}", "kind": kind, "source": source, "timestamp": at(second), **more}


EVENTS = [
    event(0, "MessageEvent", "user", llm_message={"content": [text("Dig the well")]}, extended_content=[text("Skill")]),
    event(
        1, "ActionEvent", tool_name="terminal", tool_call_id="a", action={"kind": "TerminalAction", "command": "dig"}
    ),
    event(2, "ObservationEvent", tool_call_id="a", observation={"content": [text("rock")], "exit_code": 7}),
    event(3, "ActionEvent", tool_name="finish", tool_call_id="b", action={"kind": "FinishAction", "message": "Dry"}),
    event(4, "ObservationEvent", tool_name="finish", tool_call_id="b", observation={"content": [text("Dry")]}),
]
SAID = [
    ("user", "message", "Dig the well"),
    ("user", "injected", "Skill"),
    ("assistant", "tool_call", "command: dig"),
    ("tool", "tool_result", "rock"),
    ("assistant", "message", "Dry"),
]


def lay(home, events, first_index):
    for index, each in enumerate(events, first_index):
        home.write(f"{FOLDER}/events/event-{index:05}-x.json", each)


@pytest.mark.slow
def test_a_conversation_gives_its_records_facts_and_tokens(home):
    home.write(f"{FOLDER}/base_state.json", STATE)
    lay(home, EVENTS[:2], first_index=0)
    assert home.said() == SAID[:3]
    lay(home, EVENTS[2:], first_index=99_999)
    assert home.said() == SAID
    assert call_outcomes(home) == [("failed", 7)]
    session = home.sessions()[ID]
    assert session.cwd == "/w"
    assert session.model == "m"
    assert session.resume == f"openhands --resume {ID}"
    assert home.tokens() == (3, 8, 50, 0)
    assert standing(home, ID) == ("done", "")
    assert_token_is_not_stored(home)


def test_a_half_written_event_is_read_once_it_is_whole(home):
    lay(home, [EVENTS[0], '{"id": "e1", "ki'], first_index=0)
    assert home.said() == SAID[:2]
    lay(home, [event(1, "ConversationErrorEvent", "environment", detail="No quota")], first_index=1)
    assert standing(home, ID) == ("error", "No quota")


def test_a_state_of_another_shape_goes_to_no_generic_reader(home):
    home.write(f"{FOLDER}/base_state.json", {"role": "user", "content": TOKEN})
    assert_token_is_not_stored(home)


def test_the_servers_events_are_put_in_order_of_time(home):
    for name, each in zip("fedcb", EVENTS, strict=True):
        home.write(f".openhands/someone/v1_conversations/s1/{name}.json", each)
    assert home.said(sessions="s1") == SAID


def test_a_session_of_the_first_generation_is_read(home):
    metrics = {"accumulated_token_usage": SPENT}
    events = [
        {"source": "environment", "action": "change_agent_state", "args": {}},
        {"source": "user", "action": "message", "args": {"content": "Dig the well"}},
        {"source": "agent", "action": "run", "args": {"command": "dig"}, "llm_metrics": metrics},
        {"source": "agent", "observation": "run", "cause": 2, "content": "rock", "extras": {"exit_code": 7}},
        {"source": "agent", "action": "finish", "args": {"final_thought": "Dry"}, "llm_metrics": metrics},
    ]
    for number, each in enumerate(events):
        home.write(f".openhands/sessions/s0/events/{number}.json", each | {"id": number, "timestamp": at(number)})
    home.write(".openhands/sessions/s0/metadata.json", {"title": "Well"})
    assert home.said() == [SAID[0], *SAID[2:]]
    assert call_outcomes(home) == [("failed", 7)]
    assert home.sessions()["s0"].title == "Well"
    assert home.tokens() == (3, 8, 50, 0)


def test_a_file_that_the_first_generation_created_has_its_text(home):
    arguments = {"path": "/w/a", "command": "create", "file_text": "rope", "old_str": None, "content": ""}
    path = home.write("s0/events/0.json", {"id": 0, "source": "agent", "action": "edit", "args": arguments})
    assert edits_read(path, SessionReader) == [Edit("/w/a", EditKind.WRITE, new="rope")]
