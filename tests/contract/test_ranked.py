import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.logs import CLAUDE, claude, plain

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
    return home


def ranked(home, question, **options):
    return [(m.record.session, m.record.text[m.start : m.end]) for m in home.matches(question, ranked=True, **options)]


def test_the_best_session_comes_first_and_once(talks):
    best, other = talks.json("search", "--ranked", "how did we fix the login loop?")["matches"]
    assert best["text"] == TALKS["login"][2]
    assert other["session"] == "loops"
    assert talks.json("open", best["pointer"])["status"] == "ok"
    found = talks.client.search("loop", ranked=True, limit=1, count=True)
    assert len(list(found)) == 1
    assert found.summary.total_matches == 2
    assert found.summary.truncated is True


def test_stems_identifiers_and_scripts(talks):
    assert ranked(talks, "redirects") == [("login", "redirecting")]
    assert ranked(talks, "header") == [("code", "Header")]
    assert ranked(talks, "RetryBudget")[0][0] == "code"
    assert ranked(talks, "为什么回滚")[0][0] == "chinese"
    assert ranked(talks, "로그인 실패")[0][0] == "korean"
    assert ranked(talks, "verification")[0][0] == "french"
    assert ranked(talks, "marzipan99") == []


@settings(max_examples=60)
@given(st.text("\"'*^:(){}+-,. \0ANDORE_́❤️灰a1\u0e31\u2060", max_size=12))
def test_any_punctuation_is_safe(talks, noise):
    assert "login" in dict(ranked(talks, f"{noise} cookie {noise}"))


def test_it_follows_scope_forks_and_rewrites(talks):
    original = [claude("user", f"login{n}", words, n, "fork") for n, words in enumerate(TALKS["login"])]
    talks.jsonl(
        f"{CLAUDE}/fork.jsonl",
        [*original, claude("user", "own", "a walrus", 9, "fork", forkedFrom={"sessionId": "login"})],
    )
    assert ranked(talks, "cookie") == [("login", "cookie")]
    assert ranked(talks, "cookie", roles="assistant") == []
    assert ranked(talks, "cookie", sessions="code") == []
    talks.jsonl(f"{CLAUDE}/code.jsonl", [claude("user", "code0", "an otter", 0, "code")])
    assert ranked(talks, "header") == []
    assert ranked(talks, "otters") == [("code", "otter")]
    talks.jsonl("logs/a.jsonl", [plain("one walrus")])
    assert ranked(talks, "walrus") == [("fork", "walrus")]
    assert ranked(talks, "walrus", paths="logs") == [("a", "walrus")]


def test_purge_reaches_it_and_damage_to_it_costs_nothing(own):
    own.jsonl(f"{CLAUDE}/a.jsonl", [claude("user", "a", "xylophonist")])
    own.jsonl(f"{CLAUDE}/b.jsonl", [claude("user", "b", "harpist")])
    assert ranked(own, "xylophonist") == [("a", "xylophonist")]
    own.client.purge(sessions="a")
    assert ranked(own, "xylophonist harpist") == [("b", "harpist")]
    own.stop()
    assert not any(b"ylophonist" in path.read_bytes() for path in own.data.rglob("*") if path.is_file())
    (own.data / "ranked.db").write_bytes(b"not a database" * 1000)
    assert ranked(own, "harpist") == [("b", "harpist")]


def converse(home, session, texts, day=0):

    rows = [claude("user", f"{session}{n}", words, day * 86_400 + n, session) for n, words in enumerate(texts)]
    home.jsonl(f"{CLAUDE}/{session}.jsonl", rows)


def scores(home, question):
    return {match.record.session: match.score for match in home.matches(question, ranked=True)}


@pytest.mark.parametrize("date", ["March", "2026", "1"])
def test_a_date_in_the_question_favours_the_session_of_that_date(home, date):
    converse(home, "then", ["the walrus"])  # 1 March 2026
    converse(home, "later", ["the walrus"], day=400)  # 5 April 2027
    score = scores(home, f"walrus {date}")
    assert score["then"] > score["later"]


def test_a_word_counts_for_more_in_a_short_session(home):
    converse(home, "short", ["walrus sighted"])
    converse(home, "long", ["walrus sighted near harbour wall beside seven fishing boats yesterday evening"])
    score = scores(home, "walrus")
    assert score["short"] > score["long"]


def test_words_close_together_count_for_more_than_the_same_words_far_apart(home):
    filler = ["filler"] * 8
    converse(home, "close", [*filler, "walrus", "harbour", *filler, *filler])
    converse(home, "apart", [*filler, "walrus", *filler, "harbour", *filler])
    score = scores(home, "walrus harbour")
    assert score["close"] > score["apart"]


def test_a_rare_word_counts_for_more_than_two_common_ones(home):
    converse(home, "rare", ["walrus sighted"])
    for number in range(5):
        converse(home, f"common{number}", ["build failed"])
    assert ranked(home, "walrus build failed")[0] == ("rare", "walrus")
