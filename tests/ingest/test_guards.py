"""A fresh call misses nothing where it trusts the kernel's queue, and does not list the files."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.harness import eventually
from tests.support.logs import CLAUDE, claude

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="guards need inotify")]

LOG = f"{CLAUDE}/s1.jsonl"


def says(words, session="s1"):
    return [claude("user", words, words, session=session)]


def await_guard(home):
    """Each call sets the guards that are missing, in the background."""
    eventually(lambda: any("need not list 1 source" in check.saw for check in home.client.diagnose()), seconds=60)


@pytest.fixture
def crowded(own):
    """A home with enough logs in one source for it to get a guard."""
    own.configure(keep_deleted=False)
    for number in range(500):
        own.jsonl(f"{CLAUDE}/other-{number}.jsonl", says(f"filler {number}", f"other-{number}"))
    own.jsonl(LOG, says("lamp first"))
    return own


def test_each_kind_of_change_is_in_the_very_next_answer(crowded):
    log = crowded.path / LOG
    await_guard(crowded)
    for number in range(20):
        crowded.append(LOG, says(f"bulb {number}"))
        assert len(crowded.search("bulb")) == number + 1

    log.write_text(log.read_text().replace("lamp first", "lamp fixed"))
    assert crowded.search("lamp") == ["lamp fixed"]

    await_guard(crowded)
    os.replace(crowded.jsonl("saved.tmp", says("lamp saved")), log)
    assert crowded.search("lamp") == ["lamp saved"]

    await_guard(crowded)
    crowded.jsonl(f"{CLAUDE}/new/deep/s2.jsonl", says("wick new", "s2"))
    assert crowded.search("wick") == ["wick new"]

    await_guard(crowded)
    crowded.append(f"{CLAUDE}/new/deep/s2.jsonl", says("wick more", "s2"))
    assert len(crowded.search("wick")) == 2

    log.unlink()
    assert crowded.search("lamp") == []


def test_a_folder_above_the_source_is_replaced(crowded):
    await_guard(crowded)
    shutil.copytree(crowded.path / ".claude", crowded.path / "copy")
    crowded.append(LOG.replace(".claude", "copy"), says("bulb"))
    (crowded.path / ".claude").rename(crowded.path / "former")
    (crowded.path / "copy").rename(crowded.path / ".claude")
    assert crowded.search("bulb") == ["bulb"]


def test_a_log_is_written_through_a_hard_link_in_another_folder(crowded):
    os.link(crowded.path / LOG, crowded.path / "linked.jsonl")
    await_guard(crowded)
    crowded.append("linked.jsonl", says("bulb"))
    assert crowded.search("bulb") == ["bulb"]


def test_a_side_file_comes_and_then_changes(crowded):
    crowded.jsonl(f"{CLAUDE}/s1/subagents/agent-a1.jsonl", [claude("user", "a", "Look", agentId="a1")])
    for title in ("First title", "Second title"):
        await_guard(crowded)
        crowded.write(f"{CLAUDE}/s1/subagents/agent-a1.meta.json", {"description": title})
        assert title in [session.title for session in crowded.sessions().values()]


def test_a_write_after_the_queue_has_overflowed_is_found(crowded):
    longest_queue = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if longest_queue > 100_000:
        pytest.skip("this system's queue is too long to fill")
    # Equal events in a row would be merged.
    noisy = [crowded.write(f"{CLAUDE}/{name}.txt", "") for name in ("one", "two")]
    await_guard(crowded)
    for number in range(longest_queue + 10):
        os.utime(noisy[number % 2])
    crowded.append(LOG, says("bulb"))
    assert crowded.search("bulb") == ["bulb"]
