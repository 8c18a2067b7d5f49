import os
import random
import shutil

from backtrail_service.store.blocks import BLOCK_SIZE
from backtrail_service.store.signatures import SEGMENT_BLOCKS
from tests.logs import CLAUDE, claude


def test_segments_are_disposable_and_leave_no_trace_of_a_purge(own):
    count, rng = SEGMENT_BLOCKS + 50, random.Random(1)
    words = [f"{rng.getrandbits(60):x}-{rng.getrandbits(60):x}" for _ in range(count)]
    for name, numbers in (("even", range(0, count, 2)), ("odd", range(1, count, 2))):
        own.jsonl(f"{CLAUDE}/{name}.jsonl", [claude("user", str(n), words[n] + " " * BLOCK_SIZE, n) for n in numbers])

    tried = [*range(0, count - 50, 143), count - 2, count - 1]

    def found():
        return [n for n in tried if own.search(words[n], context=0) == [f"{words[n]}…"]]

    assert found() == tried
    saved = own.data / "signatures/recent.bits2"
    for damage in (lambda: None, lambda: os.truncate(saved, 10_000), lambda: shutil.rmtree(saved.parent)):
        own.stop()
        damage()
        assert found() == tried
        assert len(list((own.data / "signatures").iterdir())) == 1
    own.client.purge(sessions="odd")
    assert (found(), list((own.data / "signatures").iterdir())) == ([n for n in tried if n % 2 == 0], [])


def test_live_appends_are_merged(own):
    own.jsonl(f"{CLAUDE}/s.jsonl", [])
    for number in range(70):
        own.append(f"{CLAUDE}/s.jsonl", [claude("user", str(number), f"entry {number}", number)])
        assert len(own.search("entry")) == number + 1
