"""A plugin that was written against a release runs in today's daemon."""

import tomllib

from tests.support.logs import at

CHAT = ".parrot/chats/p1.jsonl"


def test_the_releases_example_reads_a_growing_log(release, own, monkeypatch):
    example = release.tree / "examples/reader_plugin"
    project = tomllib.loads((example / "pyproject.toml").read_text())["project"]
    entry_point = project["entry-points"]["backtrail.agents"]["parrot"]
    own.write("site/parrot-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: parrot\nVersion: 1\n")
    own.write("site/parrot-1.dist-info/entry_points.txt", f"[backtrail.agents]\nparrot = {entry_point}\n")
    monkeypatch.setenv("PYTHONPATH", f"{own.path / 'site'}:{example}")

    own.jsonl(CHAT, [{"parrot": 1, "id": "p1", "model": "gpt-5"}, {"at": at(9), "who": "user", "text": "Any seed?"}])
    assert own.search("seed", agents="parrot") == ["Any seed?"]

    own.append(CHAT, [{"at": at(10), "who": "assistant", "text": "Half a bag.", "tokens": {"in": 12, "out": 4}}])
    session = own.sessions(agents="parrot")["p1"]
    assert session.messages == 2
    assert session.model == "gpt-5"
    assert session.resume == "parrot --resume p1"
    assert own.tokens(agents="parrot") == (12, 4, 0, 0)
    assert [check for check in own.client.diagnose() if check.status == "fault"] == []
