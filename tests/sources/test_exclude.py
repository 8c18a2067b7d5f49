import pytest

from backtrail import BacktrailError
from tests.support.logs import CLAUDE, CODEX, claude, codex_header, codex_says


def stored(home):
    """The folder of a daemon that has read only these few lines holds them as they are, even compressed."""
    return b"".join(path.read_bytes() for path in home.data.rglob("*") if path.is_file())


@pytest.mark.slow
@pytest.mark.parametrize(
    "exclude", [{"projects": ["/work/secret"]}, {"paths": ["~/.codex/**/rollout-*"]}, {"Agents": ["Codex"]}]
)
def test_an_exclusion_erases_keeps_out_and_can_be_lifted(own, exclude):
    def codex_log(name):
        header = codex_header(name)
        header["payload"]["cwd"] = "/work/secret/api"
        return own.jsonl(f"{CODEX}/rollout-{name}.jsonl", [header, codex_says("user", "quizzical wombat")])

    own.jsonl(f"{CLAUDE}/open.jsonl", [claude("user", "u", "hello", cwd="/work/secretary")])
    archived = codex_log("archived")
    codex_log("live")
    assert len(own.sessions()) == 3
    archived.unlink()
    assert b"quizzical wombat" in stored(own)
    own.configure(exclude=exclude)
    codex_log("later")
    assert set(own.sessions()) == {"open"}
    assert b"quizzical wombat" not in stored(own)
    own.configure()
    assert set(own.sessions()) == {"open", "rollout-live", "rollout-later"}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"exclude": {"project": ["/x"]}}, "takes paths, projects, agents"),
        ({"exclude": {"paths": "/x"}}, "must be a list"),
        ({"exclude": {"agents": ["claud"]}}, "no known agent"),
        ({"mask_patterns": ["(?<=a)b"]}, "RE2"),
    ],
)
def test_a_slip_in_a_privacy_setting_is_an_error(home, settings, cause):
    home.configure(**settings)
    with pytest.raises(BacktrailError, match=cause):
        home.sessions()


@pytest.mark.slow
def test_a_users_own_patterns_are_masked_everywhere(home):
    home.jsonl(f"{CLAUDE}/s.jsonl", [claude("user", "u", "ticket ACME-1234 for 张三丰")])
    home.configure(mask_patterns=[r"ACME-\d+", "张.."])
    assert home.search("ticket") == ["ticket *** for ***"]
    assert home.search("t.cket", regex=True) == ["ticket *** for ***"]
    assert home.sessions()["s"].title == "ticket *** for ***"
    assert home.search("1234", outside_secrets=True) == []
    assert home.search("1234", ranked=True) == []
