"""A hub's searches against its machine's own, on more records than one request to a cluster takes."""

import random
from contextlib import closing

import pytest

from tests.support.engines import HubEngine
from tests.support.logs import CLAUDE, claude, claude_reply, text, tool_result, tool_use
from tests.support.odd_text import ODD_WORDS

PLAIN_WORDS = ["the", "build", "failed", "again", "retry_budget", "was", "spent", "on", "shard", "parser"]


@pytest.fixture
def engine(home, hub):
    with closing(HubEngine(home, hub)) as engine:
        yield engine


def say(home, session, texts, seconds=None):
    seconds = seconds or range(len(texts))
    rows = [claude("user", f"{session}-{n}", words, seconds[n], session) for n, words in enumerate(texts)]
    home.jsonl(f"{CLAUDE}/{session}.jsonl", rows)


def answer(client, query, **options):
    found = client.search(query, fresh=True, outside_secrets=True, **options)
    matches = [(match.record.pointer, match.record.part, match.record.text, match.start) for match in found]
    return matches, found.summary.total_matches, found.summary.sessions_hit, found.summary.truncated


def test_any_stretch_of_a_text_is_found_as_on_its_machine(home, engine):
    rng = random.Random(1)
    vocabulary = [*ODD_WORDS, *(f"{word} " for word in PLAIN_WORDS * 3)]
    texts = ["".join(rng.choices(vocabulary, k=rng.choice([2, 8, 40]))) for _ in range(60)]
    say(home, "odd", texts)
    hub = engine.client
    for words in texts:
        start = rng.randrange(len(words))
        query = words[start : start + rng.choice([1, 2, 3, 9, 30])].swapcase()
        assert answer(hub, query, limit=0) == answer(home.client, query, limit=0), query


def test_order_and_totals_hold_where_many_records_have_one_time(home, engine):
    for session in "dbeac":
        say(home, session, [f"walrus {n}" for n in range(160)], [5] * 120 + list(range(40)))
    twice = claude_reply("a", [text("walrus"), tool_use("c", command="walrus")], 5, session="f")
    home.jsonl(f"{CLAUDE}/f.jsonl", [twice])
    hub = engine.client
    for options in ({"limit": 0}, {"limit": 300}, {"limit": 801}, {"limit": 3, "count": True}):
        assert answer(hub, "walrus", **options) == answer(home.client, "walrus", **options), options


def test_a_query_may_have_more_parts_than_a_cluster_takes_clauses(home, engine):
    phrases = [f"the parser failed on shard{number}x" for number in range(300)]
    say(home, "s", [phrases[-1], " ".join(phrases[:64]), "something else"])
    hub = engine.client
    queries = [
        ("|".join(phrase[::-1] for phrase in phrases[:-1]) + "|shard299x", {"regex": True}),
        (".".join(phrases[:64]), {"regex": True}),
        ("", {"words": phrases[:64]}),
        (" ".join(phrases[:64]), {}),
    ]
    for query, options in queries:
        found = answer(hub, query, **options)
        assert len(found[0]) == 1
        assert found == answer(home.client, query, **options)


def test_a_phrase_is_found_anywhere_in_a_record_of_eight_mebibytes(home, engine):
    before = "x" * (65_536 - 6)
    output = f"{before} seldom seen phrase\n" + "a line of no interest\n" * 375_000 + "灰度 at last"
    rows = [claude_reply("a", [tool_use("c", command="make")]), claude("user", "r", [tool_result("c", output)], 1)]
    home.jsonl(f"{CLAUDE}/s1.jsonl", rows)
    for query in ("seldom seen phrase", "灰度 AT last", "灰"):
        assert len(engine.matches(query)) == 1
    assert len(engine.matches("灰度.at", regex=True)) == 1


def test_a_large_scope_ranks_much_as_on_its_machine(home, engine):
    rng = random.Random(2)
    for number in range(130):
        say(home, f"common{number}", [" ".join(rng.choices(PLAIN_WORDS, k=4)) for _ in range(32)])
    filler = ["nothing here"] * 8
    say(home, "close", [*filler, "walrus", "harbour", *filler, *filler])
    say(home, "apart", [*filler, "walrus", *filler, "harbour", *filler])
    say(home, "half", [*filler, "walrus", *filler])
    hub = engine.client
    for question in ("walrus harbour", "walrus harbour build failed"):
        found = hub.search(question, ranked=True, limit=2, count=True, fresh=True)
        local = home.client.search(question, ranked=True, limit=2, count=True, fresh=True)
        scores = {match.record.session: match.score for match in found}
        assert list(scores) == ["close", "apart"]
        assert scores == pytest.approx({match.record.session: match.score for match in local}, rel=0.25)
        assert found.summary.total_matches == local.summary.total_matches
        assert found.summary.truncated == local.summary.truncated
