import random
import re
import sys
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtrail import BacktrailError
from backtrail_service.matching.folding import loosely_folded, outline
from backtrail_service.matching.matchers import Literal
from backtrail_service.matching.regex_sieve import sieve_for
from backtrail_service.matching.visible import ESCAPE_CODE
from backtrail_service.store.blocks import BlockInfo
from backtrail_service.store.exact.grams import signature
from backtrail_service.store.exact.signatures import Signatures
from tests.support.logs import CLAUDE, at, claude, claude_reply, plain, text, tool_use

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
ACCENTS = ["e", "e\u0301", "\u0301", "\u0323", "\u0316", "문", "\u1106\u116e", "\u11ab", "ᾳ", "\u0345"]
CODES = ["\x1b[1;31m", "\x1b[m", "\x1b(B", "\x1b]8;;a.b\x1b\\", "\x1b]0;tick\a"]
TORN_CODES = ["\x1b", "\x1b[", "\x1b[3", "\x1b(", "\x1b]8;", "[", "1m", "\a", "\x1b\\"]
ODD_WORDS = [*WORDS, *ACCENTS, *CODES, *TORN_CODES]


def as_seen(words):
    return unicodedata.normalize("NFC", ESCAPE_CODE.sub(b"", words.encode()).decode())


def holds(words, query):
    """The plain scan."""
    if query.casefold() in words.casefold():
        return True
    if "\x1b" in query or "\a" in query:
        return False
    if query.isascii():
        return query.lower() in ESCAPE_CODE.sub(b"", words.encode()).decode().casefold()
    return as_seen(query).casefold() in as_seen(words).casefold()


def decomposed(words):
    return unicodedata.normalize("NFD", words)


@pytest.fixture
def corpus(home):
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
        st.sampled_from([str, str.upper, str.lower, decomposed]),
        st.sampled_from([str, as_seen]),
        st.sampled_from([0, 1, 7]),
    )
    def check(message, start, length, case, view, limit):
        query = case(view(message[3])[start : start + length])
        expect_same(home, corpus, query, lambda words: holds(words, query), limit)

    check()


def test_no_neighbour_in_a_block_hides_a_record(tmp_path):
    rng = random.Random(1)
    for number in range(3000):
        before, words, after = ("".join(rng.choices(ODD_WORDS, k=rng.randint(1, 4))) for _ in range(3))
        before += rng.choice([*TORN_CODES, *ACCENTS])
        query = rng.choice([str, decomposed])(as_seen(words)[rng.randrange(2) :][: rng.randint(1, 12)])
        matcher = Literal(query)
        assert matcher.matches(words.encode()) == holds(words, query)
        if not holds(words, query):
            continue
        start, end = matcher.span(words.encode())
        assert holds(words.encode()[start:end].decode(), query)
        block = (before + words + after).encode()
        first, last = matcher.reach(block)
        assert first <= len((before + words).encode())
        assert last >= len(before.encode())
        if number % 5 == 0:
            signatures = Signatures(tmp_path, [], signature)
            signatures.update([(BlockInfo(1, 0, 0, 0, 0, True), signature(block))], ())
            assert signatures.candidates(matcher.required, [0]).ids.tolist() == [1]


def test_every_form_of_a_character_has_one_outline():
    characters = (chr(code) for code in range(0x30000) if not 0xD800 <= code < 0xE000)
    changing = " ".join(each for each in characters if decomposed(each) != each or each.casefold() != each)
    assert outline(decomposed(changing).encode()) == outline(changing.encode())
    assert outline(changing.casefold().encode()) == outline(changing.encode())


def test_search_finds_what_is_seen_and_returns_what_was_written(home):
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
        found = home.matches(query, paths="logs", **options)
        assert [match.record.text[match.start : match.end] for match in found] == expected, query
    assert [record.text for record in home.records(paths="logs")] == texts


def test_a_watch_finds_what_is_seen(home):
    home.jsonl(f"{CLAUDE}/s.jsonl", [claude("user", "a", "first")])
    written = decomposed("\x1b[1mcafé\x1b[0m open")
    assert home.events_of(f"{CLAUDE}/s.jsonl", [claude("user", "b", written)], query="café open") == [
        ("added", written)
    ]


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
    assert found["total_matches"] == returned
    assert found["truncated"] == truncated
    assert home.json("search", "tick", "--dir", "logs", "--limit", limit, "--count")["total_matches"] == 3


def test_many_pages_lose_and_repeat_nothing(home):
    home.jsonl("logs/a.jsonl", [{"role": "user", "content": f"tick {n}"} for n in range(3000)])
    assert home.search("tick", paths="logs") == [f"tick {n}" for n in reversed(range(3000))]


def test_the_snippet_stays_on_the_match_when_folding_changes_lengths(home):
    home.jsonl("logs/a.jsonl", [plain("İİİİİİ ẞẞ one NEEDLE two ﬁﬁ")])
    (match,) = home.matches("needle", paths="logs", context=4)
    assert match.record.text == "…one NEEDLE two…"
    assert match.record.text[match.start : match.end] == "NEEDLE"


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
