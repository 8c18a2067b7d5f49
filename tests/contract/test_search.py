import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail import BacktrailError
from tests.support.examples import examples
from tests.support.logs import CLAUDE, at, claude_reply, plain, text, tool_use
from tests.support.odd_text import ODD_WORDS, WORDS, as_seen, decomposed, holds, regexes

pytestmark = pytest.mark.usefixtures("plain_logs")


@pytest.fixture
def corpus(home, engine):
    """Enough text for many blocks, with times that interleave and tie."""
    rng = random.Random(1)
    messages = []
    for session in range(12):
        rows = []
        vocabulary = ODD_WORDS if session % 2 else WORDS
        for line in range(1, 61):
            words = (
                "".join(rng.choices(vocabulary, k=rng.choice([1, 3, 8])))
                + f"{rng.getrandbits(40):x} "
                + "." * rng.choice([0, 0, 0, 2500])
                + rng.choice(vocabulary)
            )
            second = rng.randrange(200)
            rows.append(plain(words, second, rng.choice(["user", "tool"])))
            messages.append((-second, f"s{session:02}", -line, words))
        home.jsonl(f"logs/s{session:02}.jsonl", rows)
    if not engine.keeps_secrets:  # a few of the random texts look like secrets
        masked = {(record.session, -record.line): record.text for record in home.records()}
        messages = [(time, session, line, masked[session, line]) for time, session, line, _ in messages]
    return sorted(messages)


def expect_same(engine, corpus, query, is_hit, limit, **options):
    hits = [(session, -line) for _, session, line, words in corpus if is_hit(words)]
    found = engine.client.search(query, limit=limit, **options)
    assert [(match.record.session, match.record.line) for match in found] == hits[: limit or None]
    assert found.summary.truncated == (0 < limit < len(hits))


def test_a_literal_search_equals_a_plain_scan(engine, corpus):
    @examples(30)
    @given(
        st.sampled_from(corpus),
        st.integers(0, 20),
        st.integers(1, 14),
        st.sampled_from([str, str.upper, str.lower, decomposed]),
        st.sampled_from([str, as_seen]),
        st.sampled_from([0, 1, 7]),
    )
    def check(message, start, length, case, view, limit):
        query = case(view(message[3])[start : start + length])
        expect_same(engine, corpus, query, lambda words: holds(words, query), limit)

    check()


@pytest.mark.slow
def test_a_search_for_several_words_equals_a_plain_scan(engine, corpus):
    stretches = st.lists(st.tuples(st.integers(0, 30), st.integers(1, 8)), min_size=1, max_size=3)

    @examples(25)
    @given(st.sampled_from(corpus), stretches, st.sampled_from(ODD_WORDS), st.sampled_from([0, 1, 7]))
    def check(message, stretches, query, limit):
        words = [as_seen(message[3])[start : start + length].upper() for start, length in stretches]

        def is_hit(said):
            return all(holds(said, word) for word in (query, *words))

        expect_same(engine, corpus, query, is_hit, limit, words=words)

    check()


def test_several_words_must_be_in_one_record_and_outside_secrets(home, engine):
    home.jsonl(f"{CLAUDE}/s.jsonl", [claude_reply("a", [text("an otter"), tool_use("t", command="heron")])])
    home.jsonl("logs/a.jsonl", [plain("the clock had password=marzipan99 so payments bounced")])
    (match,) = engine.matches("", words=["PAYMENT", "clock"], outside_secrets=True)
    assert match.match.startswith("clock had")
    assert match.match.endswith("so payment")
    assert "marzipan" not in match.record.text
    assert bool(engine.search("", words=["clock", "marzi"])) == engine.keeps_secrets
    assert engine.search("", words=["clock", "marzi"], outside_secrets=True) == []
    assert engine.search("", words=["otter", "heron"]) == []
    assert engine.search(r"pay\w+", words=["^the"], regex=True) != []
    assert engine.search(r"pay\w+", words=["^clock"], regex=True) == []
    assert len(engine.search("otter", words=["payment"], ranked=True)) == 2
    with pytest.raises(BacktrailError, match="65 words; the limit is 64"):
        engine.search("", words=["clock"] * 65)


@pytest.mark.slow
def test_search_finds_what_is_seen_and_returns_what_was_written(home, engine):
    coloured = "error\x1b[0m\x1b[K: pump"
    linked = "in \x1b]8;;file:///a.c\x1b\\main.c"
    texts = [f"\x1b[1;31m{coloured}\x1b[m stalled {linked}", decomposed("é " * 2000 + "résumé 문서."), "a café menu"]
    home.jsonl("logs/a.jsonl", map(plain, texts))
    cases = [
        ("ERROR: pump", {}, [coloured]),
        ("in main.c", {}, [linked]),
        ("RÉSUMÉ", {}, [decomposed("résumé")]),
        ("문서", {}, [decomposed("문서")]),
        (decomposed("café"), {}, ["café"]),
        ("cafe", {}, []),
        ("[1;31m", {}, ["[1;31m"]),
        ("\x1b[32merror", {}, []),
        (r"error\x1b\[0m", {"regex": True}, ["error\x1b[0m"]),
        ("error", {"ranked": True}, ["error"]),
        ("résumé", {"ranked": True}, [decomposed("résumé")]),
    ]
    for query, options, expected in cases:
        found = engine.matches(query, **options)
        assert [match.record.text[match.start : match.end] for match in found] == expected, query
    assert [record.text for record in engine.records()] == texts


@pytest.mark.slow
def test_a_regex_search_equals_a_plain_scan(engine, corpus):
    @examples(25)
    @given(regexes(), st.sampled_from([0, 5]))
    def check(pattern, limit):
        expect_same(engine, corpus, pattern, re.compile(pattern, re.IGNORECASE).search, limit, regex=True)

    check()


@pytest.mark.parametrize(("limit", "returned", "truncated"), [(2, 2, True), (3, 3, False), (0, 3, False)])
def test_the_limit_keeps_the_newest_and_truncated_is_exact(home, engine, limit, returned, truncated):
    home.jsonl("logs/a.jsonl", [plain("tick 1", 1), plain("tick 3", 3), plain("tick 2", 2)])
    found = engine.json("search", "tick", "--limit", limit)
    assert [match["text"] for match in found["matches"]] == ["tick 3", "tick 2", "tick 1"][:returned]
    assert found["total_matches"] == returned
    assert found["truncated"] == truncated
    assert engine.json("search", "tick", "--limit", limit, "--count")["total_matches"] == 3


@pytest.mark.slow
def test_many_pages_lose_and_repeat_nothing(home, engine):
    home.jsonl("logs/a.jsonl", [{"role": "user", "content": f"tick {n}"} for n in range(3000)])
    assert engine.search("tick") == [f"tick {n}" for n in reversed(range(3000))]


def test_the_snippet_stays_on_the_match_when_folding_changes_lengths(home, engine):
    home.jsonl("logs/a.jsonl", [plain("İİİİİİ ẞẞ one NEEDLE two ﬁﬁ")])
    (match,) = engine.matches("needle", context=4)
    assert match.record.text == "…one NEEDLE two…"
    assert match.record.text[match.start : match.end] == "NEEDLE"


def test_a_message_matches_once_at_its_first_occurrence(home, engine):
    home.jsonl(f"{CLAUDE}/s.jsonl", [claude_reply("a", [text("a needle"), tool_use("t", command="needle")])])
    assert engine.search("needle") == ["a needle"]
    assert engine.search("needle", parts="tool_call") == ["command: needle"]


def test_time_filters_select_by_time_and_leave_out_undated_records(home, engine):
    home.jsonl("logs/a.jsonl", [plain("x early", 0), plain("x late", 86400), {"role": "user", "content": "x undated"}])
    assert engine.search("x", since=at(1)) == ["x late"]
    assert engine.search("x", until="2026-03-01") == ["x early"]
    assert engine.search("x", date="2026-03") == ["x late", "x early"]
