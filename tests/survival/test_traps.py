"""Ways in which other log readers have failed, and that no test of a reader or a query covers."""

import gzip
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.harness import eventually, jsonl
from tests.support.logs import CLAUDE, claude, plain
from tests.survival.hardship import start


def test_a_log_in_a_packing_that_is_not_read_is_named(home):
    home.jsonl(f"{CLAUDE}/s1.jsonl", [claude("user", "u", "lamp")])
    home.write(f"{CLAUDE}/old.jsonl.gz", gzip.compress(jsonl([claude("user", "v", "lamp")]).encode()))
    assert home.skipped() == {"old.jsonl.gz": "is compressed in a way that is not read; unpack it"}


def test_the_project_is_the_recorded_folder_and_not_its_slug(home):
    folders = {"a": "/work/my-shop", "b": "/work/my/shop", "c": "/work/商店", "d": "/work/灰度"}
    for name, cwd in folders.items():
        slug = "-work-my-shop" if cwd.isascii() else "-work---"
        home.jsonl(f".claude/projects/{slug}/{name}.jsonl", [claude("user", name, "lamp", session=name, cwd=cwd)])
    assert {name: list(home.sessions(project=cwd)) for name, cwd in folders.items()} == {n: [n] for n in folders}


def test_sessions_and_titles_come_from_whole_logs_and_not_from_a_stale_list(home):
    home.write(f"{CLAUDE}/sessions-index.json", {"entries": [{"sessionId": "gone", "summary": "stale"}]})
    rows = [claude("user", "u", "words " * 50_000), {"type": "custom-title", "customTitle": "Late title"}]
    home.jsonl(f"{CLAUDE}/s1.jsonl", rows)
    assert {name: session.title for name, session in home.sessions().items()} == {"s1": "Late title"}


def test_a_patch_log_without_its_first_line_is_named(home):
    patch = {"kind": 2, "k": ["requests"], "v": [{"message": {"text": "Rye?"}, "response": []}]}
    home.write(".config/Code/User/workspaceStorage/w/chatSessions/s.jsonl", "{broken\n" + jsonl([patch]))
    assert home.search("rye") == ["Rye?"]
    assert "lacks the first line" in home.skipped()["s.jsonl"]


def test_credentials_beside_the_logs_are_not_read(home):
    home.jsonl(f"{CLAUDE}/s1.jsonl", [claude("user", "u", "lamp")])
    home.write("logs/chat.json", [plain("lamp")])
    for name in (".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json", "logs/auth.json"):
        home.write(name, [plain("a private value")])
    for scope in ({}, {"paths": ".claude"}, {"paths": "."}, {"paths": "logs"}):
        assert [record.text for record in home.records(**scope)] == ["lamp"]


@pytest.mark.parametrize("ranked", [False, True])
def test_two_character_words_and_latin_within_cjk_are_found(home, ranked):
    said = {"灰度": "先做灰度发布", "ねこ": "うちのねこがすき", "배포": "오늘배포합니다", "redis": "重启redis服务"}
    home.jsonl("logs/a.jsonl", map(plain, said.values()))
    assert {word: home.search(word, paths="logs", ranked=ranked) for word in said} == {w: [said[w]] for w in said}


def test_many_folders_cost_no_descriptors(own):
    process = start(own)
    own.jsonl(f"{CLAUDE}/s1.jsonl", [claude("user", "u", "lamp")])
    before = process.num_fds()
    for number in range(500):
        (own.path / f".claude/projects/-p{number}").mkdir()
    assert own.search("lamp") == ["lamp"]
    own.jsonl(".claude/projects/-p499/s2.jsonl", [claude("user", "v", "oven", session="s2")])
    eventually(lambda: list(own.client.search("oven")))
    assert process.num_fds() < before + 50


def test_a_large_log_is_stored_compactly_while_other_calls_are_answered(own):
    own.jsonl("small/a.jsonl", [plain("lamp")])
    log = own.write("large/a.jsonl", jsonl([plain("a row of filler " * 4000)]) * 300)
    process = start(own)
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(own.stats, paths="large")
        (worker,) = eventually(process.children)
        worker.suspend()
        try:
            assert own.search("lamp", paths="small") == ["lamp"]
            assert not reading.done()
        finally:
            worker.resume()
    assert reading.result().totals.messages == 300
    assert sum(file.stat().st_size for file in own.data.glob("store.db*")) < log.stat().st_size / 4
