"""What the readers make of the logs that real agents write."""

import shlex

import pytest

from tests.agents import drivers
from tests.agents.mock_model import ANSWER, REFUSAL, TITLE, TOKENS_CACHED, TOKENS_IN, TOKENS_OUT, mock_model
from tests.support.facts import call_outcomes, standing
from tests.support.one_agent import assert_token_is_not_stored

PROMPT = "Feed the walrus"
COMMANDS = ["echo herring", "echo no squid >&2; (exit 3)"]
MENU = "walrus: clams daily\n"
EDITED_MENU = "walrus: mussels daily\n"

pytestmark = pytest.mark.timeout(900)  # some agents take a minute to start on a busy machine


@pytest.fixture(params=drivers.ALL, ids=lambda driver: driver.__name__)
def agent(request, own):
    folder = own.path / "zoo"
    folder.mkdir()
    with mock_model() as model:
        yield request.param(own, folder, model)


def only_session(home):
    (session,) = home.sessions().values()
    return session


def test_a_turn_is_read_with_all_its_facts_and_can_be_resumed(own, agent):
    menu = agent.folder / "menu.txt"
    agent.model.calls += [
        *map(agent.shell, COMMANDS),
        agent.write(str(menu), MENU),
        agent.edit(str(menu), "clams", "mussels"),
        agent.edit(str(menu), "kelp", "krill"),
    ]
    tools = [call["name"] if isinstance(call, dict) else "edit" for call in agent.model.calls]

    agent.ask(PROMPT)

    assert menu.read_text("utf-8-sig") == EDITED_MENU  # QwenPaw begins a text file with a byte order mark
    check_the_conversation(own, agent)
    check_the_calls(own, agent, tools)
    check_the_edits(own, menu)
    check_the_tokens(own, agent)
    assert own.skipped() == {}
    assert_token_is_not_stored(own)
    if agent.resumes:
        check_resuming(own, agent)


def check_the_conversation(home, agent):
    session = only_session(home)
    said = [(role, text) for role, part, text in home.said() if part == "message"]
    steps = [(role, part) for role, part, _ in home.said() if part.startswith("tool")]
    (entry,) = home.client.timeline(fresh=True)
    (turn,) = entry.turns
    assert session.agent == agent.agent
    assert session.title == (TITLE if agent.asks_for_title else PROMPT)
    if agent.logs_folder_and_model:
        assert session.cwd == str(agent.folder)
        assert drivers.MODEL in session.model
    assert session.invalid == 0
    assert said == [("user", PROMPT), ("assistant", ANSWER)]
    assert steps == [("assistant", "tool_call"), ("tool", "tool_result")] * 5
    assert turn.answered.text == ANSWER
    assert turn.ended
    assert standing(home, session.session) == ("done", "")


def check_the_calls(home, agent, tools):
    runs = home.client.commands(fresh=True)
    results = [text for _, part, text in home.said() if part == "tool_result"]
    assert set(home.tools()) == {agent.logged_names.get(tool, tool) for tool in tools}
    assert sorted(run.command for run in runs) == COMMANDS
    assert "herring" in results[0]
    assert "no squid" in results[1]
    assert call_outcomes(home) == [
        agent.outcome_of_passing,
        ("failed", 3),
        ("succeeded", None),
        ("succeeded", None),
        ("failed", None),
    ]


def check_the_edits(home, menu):
    menu.unlink()
    assert "".join(home.client.recover(menu, fresh=True)) == EDITED_MENU


def check_the_tokens(home, agent):
    requests = len(agent.model.requests)
    cached = requests * TOKENS_CACHED if agent.logs_cache else 0
    sent = requests * (TOKENS_IN + TOKENS_CACHED)
    expected = (sent - cached, requests * TOKENS_OUT, cached, 0)
    assert home.tokens() == (expected if agent.logs_tokens else (0, 0, 0, 0))


def check_resuming(home, agent):
    """The agent gets the arguments of the resume command, and the first turn is still found once."""
    program, *arguments = shlex.split(only_session(home).resume)
    agent.ask("And the otter", arguments)
    assert program == agent.agent
    assert PROMPT in str(agent.model.requests[-1])
    assert len(home.search(PROMPT)) == 1
    assert len(home.search("And the otter")) == 1
    assert len(home.sessions()) == (2 if agent.resumes_in_a_copy else 1)
    check_the_tokens(home, agent)


def test_a_request_that_the_model_refuses_is_an_error(own, agent):
    if not agent.logs_errors:
        pytest.skip("this agent is not known to log a request that failed")
    agent.model.calls += [agent.shell(COMMANDS[0]), REFUSAL]
    agent.may_fail = True

    agent.ask(PROMPT)

    state, detail = standing(own, only_session(own).session)
    assert state == "error"
    assert REFUSAL in detail
