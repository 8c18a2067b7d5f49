import os
import time
from datetime import UTC, datetime, timedelta

from tests.support.logs import CLAUDE, CODEX, START, claude, claude_reply, codex_header, codex_says, plain

FAR_AHEAD = "2099-12-31T00:00:00Z"


def ago(**period):
    return (datetime.now(UTC) - timedelta(**period)).isoformat()


def write_session(home, name, *times):
    rows = [claude("user", f"{name}{n}", f"{name} {n}", session=name, timestamp=time) for n, time in enumerate(times)]
    return home.jsonl(f"{CLAUDE}/{name}.jsonl", rows)


def test_a_time_in_the_future_keeps_no_session_on_top(home, engine):
    write_session(home, "fresh", ago(minutes=1))
    write_session(home, "earlier", ago(hours=3), FAR_AHEAD)
    write_session(home, "old", ago(days=9), FAR_AHEAD)
    two_hours_ago = datetime.fromisoformat(ago(hours=2)).timestamp()
    os.utime(write_session(home, "undated", FAR_AHEAD), (two_hours_ago, two_hours_ago))
    standings = list(engine.client.now(fresh=True))
    assert [each.session.session for each in standings] == ["fresh", "undated", "earlier"]
    assert [each.asked.text for each in standings] == ["fresh 0", "undated 0", "earlier 1"]
    assert [each.session.session for each in engine.client.now(limit=1)] == ["fresh"]


def test_now_tells_who_is_mid_turn(home, engine):
    home.jsonl(
        f"{CLAUDE}/s1.jsonl",
        [
            claude("user", "u1", "why does login loop?", 10),
            claude_reply("a1", "The cookie had no path.", 14, stop="end_turn"),
            claude("user", "u2", "now add a test", 100),
        ],
    )
    home.jsonl(f"{CODEX}/rollout-job.jsonl", [codex_header("job"), codex_says("user", "look", 1)])
    ago = time.time() - START.timestamp() - 300
    home.configure(sources=[{"path": "logs"}])
    home.jsonl("logs/bare.jsonl", [plain("hello", ago), plain("hi", ago + 1, "assistant")])
    home.append(f"{CLAUDE}/s1.jsonl", [claude_reply("a4", "Writing it.", ago + 100)])
    busy, bare = engine.json("now")["sessions"]
    assert busy["mid_turn"] is True
    assert busy["asked"]["text"] == "now add a test"
    assert busy["answered"]["text"] == "Writing it."
    assert busy["agent"] == "claude"
    assert busy["project"] == "/work/shop"
    assert busy["idle_seconds"] >= 199
    assert bare["mid_turn"] is None
    home.append(f"{CLAUDE}/s1.jsonl", [claude_reply("a5", "Done.", ago + 101, stop="end_turn")])
    assert ", done" in engine.run("now").stdout
