import os
import tomllib

import pytest

from tests.support.harness import PROJECT
from tests.support.logs import CLAUDE, at, claude
from tests.support.plugins import install

EXAMPLE = PROJECT / "examples/reader_plugin"
CHAT = "perch/chats/p1.jsonl"


@pytest.mark.slow
def test_the_example_is_read_beside_plugins_that_fail_and_are_reported(own, monkeypatch):
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    install(own, "example", project["entry-points"]["backtrail.agents"])
    faulty = {"lame": "lame:AGENT", "odd": "os:sep", "twin": "backtrail_parrot:AGENT"}
    install(own, "faulty", faulty)
    own.write("site/lame.py", "import a_library_that_is_missing")
    monkeypatch.setenv("PYTHONPATH", f"{own.path / 'site'}{os.pathsep}{EXAMPLE}")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("PARROT_HOME", str(own.path / "perch"))
    own.jsonl(f"{CLAUDE}/c.jsonl", [claude("user", "u", "Sow the seed")])
    own.jsonl(CHAT, [{"parrot": 1, "id": "p1", "model": "gpt-5"}, {"at": at(9), "who": "user", "text": "Any seed?"}])
    assert sorted(own.search("seed")) == ["Any seed?", "Sow the seed"]
    own.append(CHAT, [{"at": at(10), "who": "assistant", "text": "Half a bag.", "tokens": {"in": 12, "out": 4}}])
    session = own.sessions(agents="parrot")["p1"]
    assert session.model == "gpt-5"
    assert session.resume == "parrot --resume p1"
    assert own.tokens(agents="parrot") == (12, 4, 0, 0)
    faults = {check.where: check.saw for check in own.client.diagnose() if check.status == "fault"}
    assert list(faults) == [f"{name} = {value}" for name, value in faulty.items()]
    assert "a_library_that_is_missing" in faults["lame = lame:AGENT"]


@pytest.mark.slow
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


# It imports from the modules that define these names, which must keep working beside `plugin`.
ERRATIC = """
import sys
from backtrail_service.readers.base import Agent, LineReader
from backtrail_service.readers.times import moment
from backtrail_service.records import Message, Part, Piece
from backtrail_service.sources.model import Layout, Root

class Erratic(LineReader):
    agent = "erratic"

    @classmethod
    def claims(cls, row):
        if "finch" not in row:
            raise RuntimeError("not mine")
        return True

    def begin(self, log, out):
        self.state_that_is_no_json = {1, 2}

    def catch_up(self, log, out):
        raise StopIteration

    def read(self, row, line, out):
        if row["finch"] == "exit":
            sys.exit(1)
        if row["finch"] == "raise":
            raise NotImplementedError
        role = None if row["finch"] == "no role" else "user"
        number = 2**70 if row["finch"] == "huge" else -1
        out.add(Message(str(line), role, moment("2026-03-01"), [Piece(Part.MESSAGE, "seed")], line, number=number))

AGENT = Agent((Root("erratic", ("~/.erratic",), "jsonl", Layout(("*.jsonl",)), agent="erratic"),), (Erratic,))
"""


@pytest.mark.slow
def test_whatever_a_plugin_raises_costs_one_row_or_one_claim(own, monkeypatch):
    install(own, "erratic", {"erratic": "erratic:AGENT"})
    own.write("site/erratic.py", ERRATIC)
    monkeypatch.setenv("PYTHONPATH", str(own.path / "site"))
    own.jsonl(".erratic/a.jsonl", [{"finch": kind} for kind in ("good", "exit", "raise", "no role", "huge", "good")])
    own.jsonl("logs/b.jsonl", [{"role": "user", "content": "Any seed?"}])
    assert own.search("seed") == ["seed", "seed"]
    assert own.coverage().bad_lines == 4
    assert "catch_up (StopIteration)" in own.skipped()["a.jsonl"]
    assert own.search("seed", paths="logs") == ["Any seed?"]
    assert "passed over by Erratic" in own.skipped(paths="logs")["b.jsonl"]
