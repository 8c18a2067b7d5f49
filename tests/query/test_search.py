import random
import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtrail import BacktrailError
from backtrail_service.query.regex_sieve import sieve_for
from backtrail_service.store.grams import loosely_folded
from tests.logs import CLAUDE, at, claude, claude_reply, plain, text, tool_use

WORDS = [
    "İstanbul",
    "ıslak",
    "Straße",
    "STRASSE",
    "ﬁle",
    "灰度",
    "发布",
    "Σίσυφος",
    "🛒",
    "kelvin\u212a",
    "a.b",
    "x\ny",
]
WORDS += ["i\u0307x", "error", "E-417", "\0", "ſ", "tick", " ", " ", "9", "é", "_"]


@pytest.fixture
def corpus(home):
    """Enough text for many blocks, with times that interleave and tie."""
    rng, messages = random.Random(1), []
    for session in range(12):
        rows = []
        for line in range(1, 61):
            words = (
                "".join(rng.choices(WORDS, k=rng.choice([1, 3, 8])))
                + f"{rng.getrandbits(40):x} "
                + "." * rng.choice([0, 0, 0, 2500])
            )
            second = rng.randrange(200)
            rows.append(plain(words, second, rng.choice(["user", "tool"])))
            messages.append((-second, f"s{session:02}", -line, words))
        home.jsonl(f"logs/s{session:02}.jsonl", rows)
    return sorted(messages)


def expect_same(home, corpus, query, is_hit, limit, **options):
    hits = [(session, -line) for _, session, line, words in corpus if is_hit(words)]
    found = home.client.search(query, paths="logs", limit=limit, no_redact=True, **options)
    assert [(match.record.session, match.record.line) for match in found] == hits[: limit or None]
    assert found.summary.truncated == (0 < limit < len(hits))


def test_a_literal_search_equals_a_plain_scan(home, corpus):
    @settings(max_examples=120)
    @given(
        st.sampled_from(corpus),
        st.integers(0, 20),
        st.integers(1, 14),
        st.sampled_from([str, str.upper, str.lower]),
        st.sampled_from([0, 1, 7]),
    )
    def check(message, start, length, case, limit):
        query = case(message[3][start : start + length])
        expect_same(home, corpus, query, lambda words: query.casefold() in words.casefold(), limit)

    check()


def regexes():
    atoms = [
        *map(re.escape, WORDS),
        "istanbul",
        "ISLAK",
        "kelvink",
        "s",
        r"\d",
        r"\w",
        r"\W",
        r"\s",
        r"\S",
        r"\b",
        r"\B",
        ".",
        "^",
        "$",
    ]
    atoms += [
        "[a-f]",
        "[^a-z]",
        "[İı]",
        "[度-灰]",
        r"[^\W\d]",
        r"[\D]",
        "(?-i:E)",
        "(?s:.)",
        "(?m:^)",
        r"(?a:\W)",
        r"\Z",
    ]
    forms = [
        "{}{}",
        "{}{}",
        "(?:{}|{})",
        "(?:{})?{}",
        "(?:{}){{2}}{}",
        "(?:{}){{1,3}}{}",
        "(?={}){}",
        "(?!{}){}",
        "(?>{}){}",
    ]
    return st.recursive(
        st.sampled_from(atoms), lambda inner: st.builds(str.format, st.sampled_from(forms), inner, inner), max_leaves=4
    )


@settings(max_examples=150)
@given(regexes(), st.lists(st.sampled_from(WORDS), max_size=40).map("".join))
def test_the_sieve_of_long_scans_loses_no_match(pattern, words):
    found = re.search(pattern, words, re.IGNORECASE)
    assert not found or sieve_for(pattern).search(found[0].encode())


def test_a_regex_search_equals_a_plain_scan(home, corpus):
    @settings(max_examples=100)
    @given(regexes(), st.sampled_from([0, 5]))
    def check(pattern, limit):
        expect_same(home, corpus, pattern, re.compile(pattern, re.IGNORECASE).search, limit, regex=True)

    check()


def test_signatures_merge_every_pair_that_re_takes_for_one_letter():
    cased = "".join(c for c in map(chr, range(sys.maxunicode)) if c.lower() != c or c.upper() != c)
    for letter in cased:
        assert {loosely_folded(other.encode()) for other in re.findall(f"(?i){letter}", cased)} == {
            loosely_folded(letter.encode())
        }


@pytest.mark.parametrize(("limit", "returned", "truncated"), [(2, 2, True), (3, 3, False), (0, 3, False)])
def test_the_limit_keeps_the_newest_and_truncated_is_exact(home, limit, returned, truncated):
    home.jsonl("logs/a.jsonl", [plain("tick 1", 1), plain("tick 3", 3), plain("tick 2", 2)])
    found = home.json("search", "tick", "--dir", "logs", "--limit", limit)
    assert [match["text"] for match in found["matches"]] == ["tick 3", "tick 2", "tick 1"][:returned]
    assert (found["total_matches"], found["truncated"]) == (returned, truncated)
    assert home.json("search", "tick", "--dir", "logs", "--limit", limit, "--count")["total_matches"] == 3


def test_many_pages_lose_and_repeat_nothing(home):
    home.jsonl("logs/a.jsonl", [{"role": "user", "content": f"tick {n}"} for n in range(3000)])
    assert home.search("tick", paths="logs") == [f"tick {n}" for n in reversed(range(3000))]


def test_the_snippet_stays_on_the_match_when_folding_changes_lengths(home):
    home.jsonl("logs/a.jsonl", [plain("İİİİİİ ẞẞ one NEEDLE two ﬁﬁ")])
    (match,) = home.matches("needle", paths="logs", context=4)
    assert (match.record.text, match.record.text[match.start : match.end]) == ("…one NEEDLE two…", "NEEDLE")


def test_a_message_matches_once_at_its_first_occurrence(home):
    home.jsonl(f"{CLAUDE}/s.jsonl", [claude_reply("a", [text("a needle"), tool_use("t", command="needle")])])
    assert home.search("needle") == ["a needle"]
    assert home.search("needle", parts="tool_call") == ["command: needle"]


def test_time_filters(home):
    home.jsonl("logs/a.jsonl", [plain("x early", 0), plain("x late", 86400), {"role": "user", "content": "x undated"}])
    assert home.search("x", paths="logs", since=at(1)) == ["x late"]
    assert home.search("x", paths="logs", until="2026-03-01") == ["x early"]
    assert home.search("x", paths="logs", date="2026-03") == ["x late", "x early"]


def test_a_session_is_selected_by_a_unique_prefix_and_an_exact_id_wins(home):
    for name in ("abcdef", "abcdef1", "ghijkl1", "ghijkl2"):
        home.jsonl(f"{CLAUDE}/{name}.jsonl", [claude("user", name, name)])
    assert home.search("", sessions="abcdef") == ["abcdef"]
    assert home.search("", sessions="abcde") == []
    with pytest.raises(BacktrailError, match="ghijkl1, ghijkl2"):
        home.search("", sessions="ghijkl")
