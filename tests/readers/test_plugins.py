import tomllib

from tests.harness import PROJECT
from tests.logs import CLAUDE, at, claude

EXAMPLE = PROJECT / "examples/reader_plugin"
CHAT = "perch/chats/p1.jsonl"


def install(home, name, entries):
    home.write(f"site/{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
    lines = "".join(f"{key} = {value}\n" for key, value in entries.items())
    home.write(f"site/{name}-1.dist-info/entry_points.txt", f"[backtrail.agents]\n{lines}")


def test_the_example_is_read_beside_plugins_that_fail_and_are_reported(own, monkeypatch):
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    install(own, "example", project["entry-points"]["backtrail.agents"])
    faulty = {"lame": "lame:AGENT", "odd": "os:sep", "twin": "backtrail_parrot:AGENT"}
    install(own, "faulty", faulty)
    own.write("site/lame.py", "import a_library_that_is_missing")
    monkeypatch.setenv("PYTHONPATH", f"{own.path / 'site'}:{EXAMPLE}")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("PARROT_HOME", str(own.path / "perch"))
    own.jsonl(f"{CLAUDE}/c.jsonl", [claude("user", "u", "Sow the seed")])
    own.jsonl(CHAT, [{"parrot": 1, "id": "p1", "model": "gpt-5"}, {"at": at(9), "who": "user", "text": "Any seed?"}])
    assert sorted(own.search("seed")) == ["Any seed?", "Sow the seed"]
    own.append(CHAT, [{"at": at(10), "who": "assistant", "text": "Half a bag.", "tokens": {"in": 12, "out": 4}}])
    session = own.sessions(agents="parrot")["p1"]
    assert (session.model, session.resume, own.tokens(agents="parrot")) == (
        "gpt-5",
        "parrot --resume p1",
        (12, 4, 0, 0),
    )
    faults = {check.where: check.saw for check in own.client.diagnose() if check.status == "fault"}
    assert list(faults) == [f"{name} = {value}" for name, value in faulty.items()]
    assert "a_library_that_is_missing" in faults["lame = lame:AGENT"]


def test_a_plugin_that_fails_to_name_its_places_costs_no_logs(own, monkeypatch):
    install(own, "faulty", {"lost": "lost:AGENT"})
    own.write(
        "site/lost.py",
        "from backtrail_service.readers.base import Agent\n"
        "from backtrail_service.sources.model import Layout, Root\n"
        "AGENT = Agent((Root('lost', ('~/lost',), 'jsonl', Layout(('*.jsonl',)), more_places=lambda _: 1 / 0),))",
    )
    monkeypatch.setenv("PYTHONPATH", str(own.path / "site"))
    own.jsonl(f"{CLAUDE}/c.jsonl", [claude("user", "u", "Sow the seed")])
    own.jsonl("lost/a.jsonl", [{"role": "user", "content": "Any seed?"}])
    assert sorted(own.search("seed")) == ["Any seed?", "Sow the seed"]
    assert [(each.path, each.reason) for each in own.coverage().skipped] == [
        ("lost = lost:AGENT", "failed to name more places for lost: ZeroDivisionError")
    ]
