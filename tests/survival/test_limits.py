"""Input beyond every limit, read by a daemon whose processes may each take 1 GiB."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import zstandard

from backtrail import BacktrailError, Client, daemon
from tests.conftest import clean_environment, short_folder
from tests.support.harness import Home, eventually, jsonl
from tests.support.logs import plain
from tests.survival.hardship import FULL, is_busy, start

BEFORE, AFTER = (jsonl([plain(words)]).encode() for words in ("before", "after"))
MIB = 1 << 20


@pytest.fixture(scope="module")
def shared_data():
    with short_folder() as folder:
        with clean_environment(folder / "nobody", folder / "data"):
            start(Home(folder, folder / "data"), "prlimit", f"--data={1024 * MIB}")
        yield folder / "data"
        daemon.stop(str(folder / "data"))


def texts(home):
    return [record.text for record in home.records(paths="logs")]


def write_with_hole(home, name, head, size, tail):
    with home.write(name, head).open("r+b") as file:
        file.seek(size, os.SEEK_END)
        file.write(tail)


def test_a_line_over_the_limit_is_skipped(home):
    size = (500 if FULL else 140) * 10**6
    write_with_hole(home, "logs/a.jsonl", BEFORE + b'{"role": "user", "content": "', size, b'"}\n' + AFTER)
    assert [(record.line, record.text) for record in home.records(paths="logs")] == [(1, "before"), (3, "after")]
    assert "over the limit of 128 MiB" in home.skipped(paths="logs")["a.jsonl"]


def test_a_500_mb_document_is_refused(home):
    for name in ("a.json", "a.md"):
        write_with_hole(home, f"logs/{name}", b"[", 500 * 10**6, b"]")
    assert ["over the limit of 256 MiB" in reason for reason in home.skipped(paths="logs").values()] == [True, True]


def test_a_50_mb_line_is_read(home):
    row = b'{"role": "user", "content": "head %s tail", "usage": {"input_tokens": 7}}\n' % (b"of words " * 5_600_000)
    home.write("logs/a.jsonl", BEFORE + row + AFTER)
    assert [home.matches(word, paths="logs")[0].record.line for word in ("head", "tail", "after")] == [2, 2, 3]
    assert home.tokens(paths="logs")[0] == 7
    assert home.coverage(paths="logs").cut_records == 1


def test_json_that_would_grow_to_gigabytes_is_skipped(home):
    values = b"[" + b"{}," * 10_000_000 + b"{}]"
    home.write("logs/a.jsonl", BEFORE + values + b"\n" + AFTER)
    home.write("logs/b.json", values)
    assert texts(home) == ["before", "after"]
    assert ["10 million objects" in reason for reason in home.skipped(paths="logs").values()] == [True, True]


@pytest.mark.parametrize("unit", [b"a", b"\n", b"{}\n", BEFORE], ids=["one line", "blanks", "objects", "messages"])
def test_a_zstd_bomb_is_refused_and_what_came_before_it_is_read(home, unit):
    bomb = zstandard.compress(unit * (4 * MIB // len(unit))) * 2560
    home.write("logs/a.jsonl.zst", zstandard.compress(jsonl([plain("first")]).encode()) + bomb)
    home.write("logs/b.jsonl", AFTER)
    assert home.search("first", paths="logs") == ["first"]
    assert home.search("after", paths="logs") == ["after"]
    assert "which no log does" in home.skipped(paths="logs")["a.jsonl.zst"]


@pytest.mark.parametrize("depth", [990, 100_000])
def test_deep_nesting_is_skipped_and_reported(home, depth):
    nested = '{"a":' * depth + "1" + "}" * depth
    call = f'{{"role": "assistant", "content": [{{"type": "tool_use", "name": "t", "input": {nested}}}]}}'
    home.write("logs/a.jsonl", BEFORE + call.encode() + b"\n" + AFTER)
    assert texts(home) == ["before", "after"]
    assert home.coverage(paths="logs").bad_lines == 1
    home.write("more/a.json", f"[{call}]")
    assert "nested too deeply" in home.skipped(paths="more")["a.json"]
    home.configure()
    home.write("backtrail.json", "[" * 100_000)
    with pytest.raises(BacktrailError, match="nested too deeply"):
        texts(home)


def test_yaml_aliases_are_never_expanded(home):
    levels = "".join(f"  l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]\n" for n in range(1, 40))
    bomb = f"  l0: &l0 lol\n{levels}"
    page = f"---\nname: kept\nmetadata:\n{bomb}  tags: *l39\ndeep:\n{'- ' * 30_000}\n---\nthe body"
    home.write(".claude/projects/-p/memory/a.md", page)
    home.write(".copilot/session-state/s/workspace.yaml", f"bomb:\n{bomb}summary: *l39\nname: *l39\ncwd: *l39")
    home.write(".copilot/session-state/t/workspace.yaml", "- " * 100_000)
    for name in "st":
        events = [
            {"type": "session.start", "id": "0", "data": {"sessionId": name}},
            {"type": "user.message", "id": name, "data": {"content": f"said in {name}"}},
        ]
        home.jsonl(f".copilot/session-state/{name}/events.jsonl", events)
    assert sorted(session.title for session in home.sessions().values()) == ["kept", "said in s", "said in t"]
    assert home.search("body") == ["the body"]
    assert home.skipped() == {"events.jsonl": "workspace.yaml beside it is not valid YAML"}


@pytest.mark.parametrize(
    ("size", "options", "message"),
    [
        (100_001, {}, "the limit is 100000"),
        (100_001, {"ranked": True}, "the limit is 100000"),
        (10_001, {"regex": True}, "the limit is 10000"),
        (5_000_000, {}, "larger than max"),
    ],
)
def test_a_huge_query_is_refused(home, size, options, message):
    home.write("logs/a.jsonl", BEFORE)
    with pytest.raises(BacktrailError, match=message):
        home.search("q" * size, paths="logs", **options)


def test_the_longest_queries_are_answered(home):
    words = " ".join(f"w{n}" for n in range(20_000))[:100_000]
    home.jsonl("logs/a.jsonl", [plain(words)])
    for query, options in ((words, {}), (words, {"ranked": True}), (words[:10_000], {"regex": True})):
        assert len(home.matches(query, paths="logs", **options)) == 1


@pytest.mark.parametrize("regex", ["(" * 4000 + ")" * 4000, "(?<=a+)b", "(?a)(?u)x"], ids=["deep", "behind", "flags"])
def test_a_regex_that_does_not_compile_is_refused_at_once(home, regex):
    home.write("logs/a.jsonl", BEFORE)
    for call in (home.search, home.client.watch):
        with pytest.raises(BacktrailError, match="bad regex") as refusal:
            call(regex, paths="logs", regex=True)
        assert refusal.value.reason == "BAD_REGEX"


@pytest.mark.parametrize("regex", ["(a+)+$", "[\x01-\uffff]" * 2000], ids=["backtracks", "slow to compile"])
def test_an_endless_regex_is_stopped_while_other_calls_go_on(own, regex):
    own.jsonl("logs/a.jsonl", [plain("a" * 60 + "!")])
    process = start(own)
    with ThreadPoolExecutor() as pool, Client() as patient, Client(timeout=0.5) as hurried:
        endless = pool.submit(list, patient.search(regex, regex=True, paths="logs", fresh=True))
        with pytest.raises(BacktrailError) as failure:
            list(hurried.search(regex, regex=True, paths="logs"))
        assert failure.value.code == "DEADLINE_EXCEEDED"
        assert len(own.search("a!", paths="logs")) == 1
        assert not endless.done()
    eventually(lambda: not any(map(is_busy, process.children())))
