import os

import pytest

from tests.support.logs import CLAUDE, claude, plain


def ranked(home, question, **options):
    """The session and the matched words of each result."""
    matches = home.matches(question, ranked=True, **options)
    return [(match.record.session, match.record.text[match.start : match.end]) for match in matches]


def test_an_explicit_path_is_ranked_apart_from_the_usual_sources(home):
    home.jsonl(f"{CLAUDE}/s.jsonl", [claude("user", "u", "a walrus")])
    home.jsonl("logs/a.jsonl", [plain("one walrus")])
    assert ranked(home, "walrus") == [("s", "walrus")]
    assert ranked(home, "walrus", paths="logs") == [("a", "walrus")]
    assert ranked(home, "walrus") == [("s", "walrus")]


@pytest.mark.slow
def test_purge_reaches_the_index_and_damage_to_it_costs_nothing(own):
    own.jsonl(f"{CLAUDE}/a.jsonl", [claude("user", "a", "xylophonist")])
    own.jsonl(f"{CLAUDE}/b.jsonl", [claude("user", "b", "harpist")])
    assert ranked(own, "xylophonist") == [("a", "xylophonist")]
    own.client.purge(sessions="a")
    assert ranked(own, "xylophonist harpist") == [("b", "harpist")]
    own.stop()
    assert not any(b"ylophonist" in path.read_bytes() for path in own.data.rglob("*") if path.is_file())
    (own.data / "ranked.db").write_bytes(b"not a database" * 1000)
    assert ranked(own, "harpist") == [("b", "harpist")]


@pytest.mark.slow
def test_a_log_that_is_cut_short_and_mended_is_ranked_without_a_new_index(own):
    rows = [claude("user", bird, f"one {bird}", n) for n, bird in enumerate(["auk", "crane", "dove"])]

    def found(question):
        return sorted(match.record.text for match in own.matches(question, ranked=True))

    own.jsonl(f"{CLAUDE}/a.jsonl", rows)
    assert len(found("auk dove")) == 1
    with (own.data / "ranked.db").open("rb") as index:
        own.jsonl(f"{CLAUDE}/a.jsonl", rows[:1])
        live_and_lost = ["one auk", "one dove"]  # a session has one match
        assert found("auk dove") == live_and_lost
        own.stop()
        assert found("auk dove") == live_and_lost

        own.jsonl(f"{CLAUDE}/a.jsonl", [rows[0], rows[2]])
        assert found("dove") == ["one dove"]
        assert found("crane dove") == ["one crane", "one dove"]
        assert os.path.samestat(os.fstat(index.fileno()), os.stat(index.name))


@pytest.mark.slow
def test_a_miss_indexes_a_few_records_but_does_not_wait_for_many(own):
    own.jsonl(f"{CLAUDE}/a.jsonl", [claude("user", "a", "a walrus")])
    assert own.client.search("walrsu", hints=True, fresh=True).finish().hints.ranked_ready
    own.jsonl("logs/b.jsonl", [plain("harbour and walrus. " * 100)] * 200)
    early = own.client.search("walrus harbour", paths="logs", hints=True).finish().hints
    assert not early.ranked_ready
    assert not early.closest
    assert early.words == ["walrus", "harbour"]
    own.matches("walrus", ranked=True)
    assert own.client.search("walrus harbour", paths="logs", hints=True).finish().hints.closest
