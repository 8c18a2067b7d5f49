import re

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from backtrail import BacktrailError
from tests.support.examples import examples
from tests.support.logs import CLAUDE, claude

TALKS = {
    "login": ["The page keeps redirecting.", "It loops after logging in.", "Fixed: the login cookie had no path."],
    "loops": ["for loops, while loops and the event loop", "Fix the typo."],
    "code": ["Rename parseHTTPHeader and retry_budget."],
    "chinese": ["我们把灰度发布回滚了"],
    "korean": ["로그인이 실패했습니다"],
    "french": ["La vérification a échoué"],
    "secret": ["set password=marzipan99 there"],
}


@pytest.fixture
def talks(home):
    for name, texts in TALKS.items():
        home.jsonl(
            f"{CLAUDE}/{name}.jsonl", [claude("user", f"{name}{n}", words, n, name) for n, words in enumerate(texts)]
        )


def ranked(engine, question, **options):
    """The session and the matched words of each result."""
    matches = engine.matches(question, ranked=True, **options)
    return [(match.record.session, match.record.text[match.start : match.end]) for match in matches]


def test_the_best_session_comes_first_and_once(engine, talks):
    best, other = engine.json("search", "--ranked", "how did we fix the login loop?")["matches"]
    assert best["text"] == TALKS["login"][2]
    assert other["session"] == "loops"
    assert engine.json("open", best["pointer"])["status"] == "ok"
    found = engine.client.search("loop", ranked=True, limit=1, count=True)
    assert len(list(found)) == 1
    assert found.summary.total_matches == 2
    assert found.summary.truncated is True


def test_stems_parts_of_identifiers_and_other_scripts_match_but_secrets_do_not(engine, talks):
    assert ranked(engine, "redirects") == [("login", "redirecting")]
    assert ranked(engine, "header") == [("code", "Header")]
    assert ranked(engine, "RetryBudget")[0][0] == "code"
    assert ranked(engine, "为什么回滚")[0][0] == "chinese"
    assert ranked(engine, "로그인 실패")[0][0] == "korean"
    assert ranked(engine, "verification")[0][0] == "french"
    assert ranked(engine, "marzipan99") == []


@examples(20)
@given(st.text("\"'*^:(){}+-,. \0ANDORE_́❤️灰a1\u0e31\u2060", max_size=12))
def test_any_punctuation_is_safe(engine, talks, noise):
    assume(not re.search(r"\w[\u0301\u2764\ufe0f\u0e31]+\w", noise))  # the next test has these
    assert "login" in dict(ranked(engine, f"{noise} cookie {noise}"))


@pytest.mark.xfail(raises=BacktrailError, strict=True, reason="FTS5 takes such a word for a phrase, and refuses it")
@pytest.mark.parametrize("word", ["नमस्ते", "สวัสดี", "a€b"])
def test_a_word_with_a_mark_or_symbol_inside_is_found(home, engine, word):
    converse(home, "greeting", [f"say {word} to them"])
    assert "greeting" in dict(ranked(engine, word))


def test_ranking_follows_scope_forks_and_rewrites(home, engine, talks):
    original = [claude("user", f"login{n}", words, n, "fork") for n, words in enumerate(TALKS["login"])]
    home.jsonl(
        f"{CLAUDE}/fork.jsonl",
        [*original, claude("user", "own", "a walrus", 9, "fork", forkedFrom={"sessionId": "login"})],
    )
    assert ranked(engine, "cookie") == [("login", "cookie")]
    assert ranked(engine, "cookie", roles="assistant") == []
    assert ranked(engine, "cookie", sessions="code") == []
    home.jsonl(f"{CLAUDE}/code.jsonl", [claude("user", "code0", "an otter", 0, "code")])
    assert ranked(engine, "header") == []
    assert ranked(engine, "otters") == [("code", "otter")]
    assert ranked(engine, "walrus") == [("fork", "walrus")]


def converse(home, session, texts, day=0):
    rows = [claude("user", f"{session}{n}", words, day * 86_400 + n, session) for n, words in enumerate(texts)]
    home.jsonl(f"{CLAUDE}/{session}.jsonl", rows)


def scores(engine, question):
    return {match.record.session: match.score for match in engine.matches(question, ranked=True)}


@pytest.mark.parametrize("date", ["March", "2026", "1"])
def test_a_date_in_the_question_favours_the_session_of_that_date(home, engine, date):
    converse(home, "then", ["the walrus"])  # 1 March 2026
    converse(home, "later", ["the walrus"], day=400)  # 5 April 2027
    score = scores(engine, f"walrus {date}")
    assert score["then"] > score["later"]


def test_a_word_counts_for_more_in_a_short_session(home, engine):
    converse(home, "short", ["walrus sighted"])
    converse(home, "long", ["walrus sighted near harbour wall beside seven fishing boats yesterday evening"])
    score = scores(engine, "walrus")
    assert score["short"] > score["long"]


def test_words_close_together_count_for_more_than_the_same_words_far_apart(home, engine):
    filler = ["filler"] * 8
    converse(home, "close", [*filler, "walrus", "harbour", *filler, *filler])
    converse(home, "apart", [*filler, "walrus", *filler, "harbour", *filler])
    score = scores(engine, "walrus harbour")
    assert score["close"] > score["apart"]


def test_a_rare_word_counts_for_more_than_two_common_ones(home, engine):
    converse(home, "rare", ["walrus sighted"])
    for number in range(5):
        converse(home, f"common{number}", ["build failed"])
    assert ranked(engine, "walrus build failed")[0] == ("rare", "walrus")
