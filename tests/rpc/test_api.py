import asyncio
import os
import re
import shutil
import subprocess

import pytest

from backtrail import AsyncClient, BacktrailError
from tests.support.harness import PROGRAM, PROJECT, eventually
from tests.support.logs import CLAUDE, claude, plain


@pytest.mark.slow
def test_the_readmes_grpcurl_lines_work_as_printed(own):
    if not shutil.which("grpcurl"):
        pytest.skip("grpcurl is not installed; .ci/run installs it")
    own.jsonl(f"{CLAUDE}/s.jsonl", [claude("user", "u", "the login loop is back")])
    (script,) = [
        block
        for block in re.findall(r"```sh\n(.*?)```", (PROJECT / "README.md").read_text(), re.DOTALL)
        if "grpcurl" in block
    ]
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(PROGRAM), os.environ["PATH"]])
    shown = subprocess.run(["bash", "-euc", script], capture_output=True, text=True, check=True).stdout
    assert all(part in shown for part in ("backtrail.v1.LogService", "the login loop is back", '"coverage"', "SERVING"))


@pytest.mark.slow
def test_long_records_cross_in_pieces_and_arrive_whole(home):
    texts = ["é🛒 " * 900_000, "short", "é🛒 " * 200_000]
    home.jsonl("logs/a.jsonl", [plain(words, n) for n, words in enumerate(texts)])
    assert [record.text for record in home.records(paths="logs")] == texts
    assert len(home.matches(".+", regex=True, paths="logs", context=10**9)) == 3


@pytest.mark.slow
async def test_the_async_client_gives_results_summaries_and_errors(home):
    home.jsonl("logs/a.jsonl", [plain("one"), plain("two", 1)])
    async with AsyncClient() as client:
        found = client.search("o", paths="logs", limit=1)
        assert [match.record.text async for match in found] == ["two"]
        assert found.summary.truncated is True
        assert found.coverage.files == 1
        assert (await client.stats(paths="logs").finish()).totals.messages == 2
        with pytest.raises(BacktrailError) as refused:
            await client.read_session("nobody", paths="logs").finish()
    assert refused.value.code == "NOT_FOUND"
    assert refused.value.reason == "UNKNOWN_SESSION"


@pytest.mark.slow
async def test_a_crowd_of_searches_gets_what_a_lone_one_does(home):
    home.jsonl(f"{CLAUDE}/s.jsonl", [claude("user", f"u{n}", f"tick {n}, password=hunter2x9Q", n) for n in range(80)])
    async with AsyncClient() as client:

        async def answer():
            found = client.search("tick", count=True)
            return [match async for match in found], found.summary

        await client.search("tick", fresh=True).finish()
        alone = await answer()
        in_a_crowd = await asyncio.gather(*(answer() for _ in range(300)))
    assert alone[0][0].record.text == "tick 79, password=***"
    assert alone[1].total_matches == 80
    assert all(each == alone for each in in_a_crowd)


@pytest.mark.slow
def test_without_fresh_the_watcher_keeps_up(home):
    home.jsonl(f"{CLAUDE}/s.jsonl", [claude("user", "u0", "tick")])
    assert len(home.search("tick", fresh=False)) == 1
    home.append(f"{CLAUDE}/s.jsonl", [claude("user", "u1", "tick")])
    home.jsonl(f"{CLAUDE}/s/subagents/agent-a.jsonl", [claude("user", "u2", "tick")])
    home.jsonl(".claude/projects/-new/t.jsonl", [claude("user", "u3", "tick")])
    eventually(lambda: len(home.search("tick", fresh=False)) == 4)
