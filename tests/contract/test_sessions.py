import pytest

from backtrail import BacktrailError
from tests.support.logs import CLAUDE, CODEX, claude, claude_reply, codex_header, codex_says


@pytest.fixture
def two_agents(home):
    home.jsonl(f"{CLAUDE}/s1.jsonl", [claude("user", "u", "Fix the cart"), claude_reply("a", "Fixed.", 1)])
    home.jsonl(f"{CODEX}/rollout-job.jsonl", [codex_header("job", 60), codex_says("user", "Ship it", 61)])


def test_a_session_is_listed_with_what_its_log_says(engine, two_agents):
    session = engine.sessions()["s1"]
    assert session.agent == "claude"
    assert session.title == "Fix the cart"
    assert session.cwd == "/work/shop"
    assert session.branch == "main"
    assert session.messages == 2


def test_records_come_in_order_and_only_from_the_selected_agent(engine, two_agents):
    assert engine.said(agents="claude") == [("user", "message", "Fix the cart"), ("assistant", "message", "Fixed.")]
    assert engine.said(agents="codex") == [("user", "message", "Ship it")]


def test_a_session_is_selected_by_a_unique_prefix_and_an_exact_id_wins(home, engine):
    for name in ("abcdef", "abcdef1", "ghijkl1", "ghijkl2"):
        home.jsonl(f"{CLAUDE}/{name}.jsonl", [claude("user", name, name)])
    assert engine.search("", sessions="abcdef") == ["abcdef"]
    assert engine.search("", sessions="abcde") == []
    with pytest.raises(BacktrailError, match="ghijkl1, ghijkl2"):
        engine.search("", sessions="ghijkl")
