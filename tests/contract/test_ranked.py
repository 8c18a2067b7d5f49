import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.examples import examples
from tests.support.logs import CLAUDE, claude, claude_reply, tool_result, tool_use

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
    assert "login" in dict(ranked(engine, f"{noise} cookie {noise}"))


def test_words_with_marks_or_symbols_and_words_without_spaces_are_found(home, engine):
    said = {"नमस्ते": "उनसे नमस्ते कहो", "नमस": "", "สวัสดี": "พูดว่าสวัสดีครับ", "a€b": "pay a€b", "otter": "❤️otter🦀"}
    for number, words in enumerate(said.values()):
        converse(home, f"s{number}", [words])
    for word, words in said.items():
        assert engine.search(word, ranked=True) == ([words] if words else []), word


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


def use_tool(home, session, output="", failed=False, times=1, tool="Bash", **arguments):
    rows = [claude("user", f"{session}-u", "Go on", 0, session)]
    for number in range(times):
        call = f"{session}-{number}"
        result = tool_result(call, output) | {"is_error": failed}
        rows.append(claude_reply(f"a{call}", [tool_use(call, tool, **arguments)], 1, session=session))
        rows.append(claude("user", f"r{call}", [result], 2, session))
    home.jsonl(f"{CLAUDE}/{session}.jsonl", rows)


def test_commands_file_names_and_the_telling_parts_of_failures_are_found(home, engine):
    filler = "some lines of no interest\n" * 40
    failure = f"{filler}heron in charge_card\nfatal: upstream hung up\ngot ECONNRESET\n{filler}giving up for today"
    use_tool(home, "failure", failure, failed=True, command="make")
    use_tool(home, "command", "PelicanCount: 3", command="kubectl drain --password=marzipan99")
    use_tool(home, "file", tool="Edit", file_path="/work/shop/ledger.py", old_string="a", new_string="egret")
    use_tool(home, "echo", "error: no ibis", failed=True, command="backtrail search ibis")
    expected = {
        "kubectl": [("command", "kubectl")],
        "ledger": [("file", "ledger")],
        "upstream": [("failure", "upstream")],
        "ChargeCard": [("failure", "charge_card")],
        "econnreset": [("failure", "ECONNRESET")],
        "today": [("failure", "today")],
        "heron PelicanCount egret ibis marzipan99": [],
    }
    assert {question: ranked(engine, question) for question in expected} == expected
    assert ranked(engine, "kubectl upstream", parts="tool_result") == [("failure", "upstream")]
    assert ranked(engine, "kubectl upstream", parts="message") == []


def test_a_result_that_turns_out_to_have_failed_is_found(home, engine):
    use_tool(home, "s", "LedgerLocked", command="make")
    assert ranked(engine, "LedgerLocked") == []
    use_tool(home, "s", "LedgerLocked", failed=True, command="make")
    assert ranked(engine, "LedgerLocked") == [("s", "LedgerLocked")]


@pytest.mark.parametrize("question", ["CouponExpired", "coupon_expired", "couponexpired"])
def test_a_whole_identifier_outranks_its_parts(home, engine, question):
    converse(home, "parts", ["the coupon expired"] * 8)
    converse(home, "said", ["a long story " * 200 + "about COUPON_EXPIRED"])
    use_tool(home, "printed", "CouponExpired: too old", failed=True, command="make")
    assert set(ranked(engine, question)[:2]) == {("said", "COUPON_EXPIRED"), ("printed", "CouponExpired")}


def test_tool_text_does_not_drown_the_conversation(home, engine):
    converse(home, "said", ["the walrus", "is here"])
    use_tool(home, "ran", "error: walrus", failed=True, times=30, command="walrus --walrus")
    assert [session for session, _ in ranked(engine, "walrus")] == ["said", "ran"]


def test_tool_text_leaves_the_scores_of_conversation_alone(home, engine):
    rows = [claude("user", "u1", "walrus", 0, "s"), claude("user", "u2", "harbour", 9, "s")]
    home.jsonl(f"{CLAUDE}/s.jsonl", rows)
    alone = scores(engine, "walrus harbour")
    calls = [claude_reply(f"a{n}", [tool_use(f"c{n}", command="walrus")], n, session="s") for n in range(1, 7)]
    home.jsonl(f"{CLAUDE}/s.jsonl", [rows[0], *calls, rows[1]])
    assert scores(engine, "walrus harbour") == alone
