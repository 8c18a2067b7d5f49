import pytest

from backtrail import BacktrailError
from tests.support.logs import CLAUDE, CODEX, at, claude, claude_reply, codex, codex_header

HOUR = 3600


def reply(uuid, second, model="claude-sonnet-4-5", cwd="/work/shop", **usage):
    row = claude_reply(uuid, "done", second, cwd=cwd)
    row["message"] |= {"model": model, "usage": usage}
    return row


def groups(engine, by, field="tokens_out", **options):
    return {group.key: getattr(group, field) for group in engine.stats(by=by, **options).groups}


def test_days_weeks_and_months_follow_the_time_zone(home, engine):
    # 09:00 and 18:45 UTC on Sunday the 1st, and 23:00 on the 31st.
    seconds = (0, 9.75 * HOUR, (30 * 24 + 14) * HOUR)
    home.jsonl(f"{CLAUDE}/s.jsonl", [reply(f"u{n}", at, output_tokens=10**n) for n, at in enumerate(seconds)])
    assert groups(engine, "day") == {"2026-03-01": 11, "2026-03-31": 100}
    assert groups(engine, "day", timezone="asia/kolkata") == {"2026-03-01": 1, "2026-03-02": 10, "2026-04-01": 100}
    assert groups(engine, "week", timezone="Asia/Kolkata") == {"2026-02-23": 1, "2026-03-02": 10, "2026-03-30": 100}
    assert groups(engine, "month", "messages", timezone="Asia/Kolkata") == {"2026-03": 2, "2026-04": 1}
    assert groups(engine, "agent", since="2026-03-15") == {"claude": 100}
    with pytest.raises(BacktrailError, match="unknown time zone"):
        engine.stats(timezone="Mars/Olympus")


def test_list_prices_fill_in_what_the_log_did_not_record(home, engine):
    cached = {"cache_read_input_tokens": 10_000, "cache_creation_input_tokens": 3000}
    rows = [
        reply(
            "a", 0, input_tokens=1000, output_tokens=100, cache_creation={"ephemeral_1h_input_tokens": 1000}, **cached
        ),
        reply("b", 1, "anthropic/claude-sonnet-4-5", input_tokens=300_000, output_tokens=100),
        reply("c", 2, "homegrown-7b", input_tokens=5),
        reply("d", 3, "claude-opus-4-1", input_tokens=5) | {"costUSD": 0.25},
    ]
    home.jsonl(f"{CLAUDE}/s.jsonl", rows)
    short = (1000 * 3 + 100 * 15 + 10_000 * 0.3 + 2000 * 3.75 + 1000 * 6) / 1e6
    long = (300_000 * 6 + 100 * 22.5) / 1e6
    shown = engine.json("stats", "--by", "model")
    assert shown["cost"] == 0.25
    assert shown["unpriced_models"] == ["homegrown-7b"]
    assert shown["cost_estimated"] == pytest.approx(0.25 + short + long)
    by_model = {each["key"]: each["cost_estimated"] for each in shown["groups"]}
    assert by_model["claude-sonnet-4-5"] == pytest.approx(short)
    table = engine.run("stats", "--by", "model").stdout.splitlines()
    (unpriced_row,) = [line for line in table if line.startswith("homegrown")]
    assert "unknown" in unpriced_row


@pytest.mark.parametrize(
    ("provider", "model", "tier", "dollars_a_million", "unpriced"),
    [
        ("openai", "gpt-5", "default", 10, []),
        ("openai", "gpt-5", "priority", 20, []),
        ("openai", "gpt-5", "flex", 5, []),
        ("openai", "gpt-5", "warp", 0, ["gpt-5 (warp)"]),
        ("my-proxy", "gpt-5", None, 10, []),
        ("openrouter", "deepseek/deepseek-r1:free", None, 0, []),
        ("github-copilot", "gpt-4.1", None, 0, []),
        ("lmstudio", "openai/gpt-oss-120b", None, 0, []),
        ("cerebras", "gpt-oss-120b", None, 0.75, []),
        ("", "cerebras/gpt-oss-120b", None, 0.75, []),
        ("", "ollama/deepseek-r1", None, 0, []),
        ("", "deepseek-r1:14b", None, 0, ["deepseek-r1:14b"]),
        ("ollama", "gpt-oss:120b-cloud", None, 0, ["gpt-oss:120b-cloud"]),
        ("", "glm-4.6", None, 2.2, []),
    ],
)
def test_the_price_follows_the_provider_and_the_tier(home, engine, provider, model, tier, dollars_a_million, unpriced):
    november = 250 * 24 * HOUR  # the table's prices for tiers begin in October
    rows = [
        codex_header("c1", model_provider=provider),
        codex("event_msg", type="thread_settings_applied", thread_settings={"model": model, "service_tier": tier}),
        codex("token_usage_record", november, response_id="r1", usage={"output_tokens": 10**6}),
    ]
    home.jsonl(f"{CODEX}/rollout-c1.jsonl", rows)
    totals = engine.stats().totals
    assert totals.cost_estimated == pytest.approx(dollars_a_million)
    assert list(totals.unpriced_models) == unpriced


def test_fast_mode_has_its_own_price_or_none(home, engine):
    rows = [
        reply("a", 0, "claude-opus-4-8", output_tokens=10**6, speed="fast", service_tier="standard"),
        reply("b", 1, "claude-opus-4-8", output_tokens=10**6, speed="standard", service_tier="standard"),
        reply("c", 2, "claude-sonnet-4-5", output_tokens=10**6, speed="fast"),
    ]
    home.jsonl(f"{CLAUDE}/s.jsonl", rows)
    totals = engine.stats().totals
    assert totals.cost_estimated == pytest.approx(50 + 25)
    assert list(totals.unpriced_models) == ["claude-sonnet-4-5 (fast)"]


def test_a_price_can_change_with_the_hour(home, engine):
    day, night = (reply(name, at, "deepseek-chat", input_tokens=10**4) for name, at in (("a", 0), ("b", 9 * HOUR)))
    home.jsonl(f"{CLAUDE}/s.jsonl", [day, night])
    both, by_day, by_night = (
        engine.stats(**period).totals.cost_estimated for period in ({}, {"until": at(HOUR)}, {"since": at(HOUR)})
    )
    assert by_night < by_day
    assert both == pytest.approx(by_day + by_night)


def test_sessions_come_dearest_first_with_their_sub_agents(home, engine):
    def spend(name, dollars, title, second=0, **more):
        rows = [
            claude("user", f"{title}-u", title, second, **more),
            claude_reply(f"{title}-a", "done", second, costUSD=dollars, **more),
        ]
        home.jsonl(f"{CLAUDE}/{name}.jsonl", rows)

    spend("alone", 3, "Paint the shed", session="alone")
    spend("boss", 1, "Log in with password=hunter2222", session="boss")
    spend("boss/subagents/agent-a1", 4, "Dig", 48 * HOUR, session="boss", isSidechain=True, agentId="a1")

    boss, alone = engine.stats(by="session").groups
    assert boss.key == "boss"
    assert boss.cost == 5
    assert boss.sessions == 2
    assert boss.title == "Log in with password=***"
    assert alone.cost == 3
    assert groups(engine, "session", "cost", since="2026-03-02") == {"boss": 4}
    assert "[+1 sub-agent] Log in" in engine.run("stats", "--by", "session").stdout


def test_a_bar_beside_a_cost_measures_that_cost(home, engine):
    cheap = [reply(f"c{n}", n, "cheap", output_tokens=1) | {"costUSD": 0.25} for n in range(4)]
    home.jsonl(f"{CLAUDE}/s1.jsonl", cheap)
    home.jsonl(f"{CLAUDE}/s2.jsonl", [reply("d", 9, "dear", output_tokens=1) | {"costUSD": 4, "sessionId": "s2"}])
    *_, cheap_row, dear_row = engine.run("stats", "--by", "model").stdout.splitlines()
    assert cheap_row.count("█") == 5
    assert dear_row.count("█") == 20
