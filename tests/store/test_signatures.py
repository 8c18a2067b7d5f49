import hashlib
import os
import random
import shutil

from backtrail_service.store.blocks import BLOCK_SIZE
from backtrail_service.store.exact.grams import signature
from backtrail_service.store.exact.signatures import _SUFFIX, SEGMENT_BLOCKS
from tests.support.logs import CLAUDE, claude

# Stored signatures are trusted if their suffix is today's. So never edit a line here: change the suffix, and add one.
PINNED_BITS = {
    ".bits3": "99d4d42b130c46f5",
}


def test_signature_bits_change_only_with_the_suffix():
    texts = [
        "",
        "ab",
        "The quick brown fox  jumps over\nthe lazy dog, 0123456789 times.",
        "İstanbul ıslak Straße ﬁle Σίσυφος café 灰度发布 문서 🛒",
        "re\u0301sume\u0301 \u1106\u116e\u11ab o\u0302\u0323 か\u3099",
        "\x1b[1;31merror\x1b(B\x1b[m: in \x1b]8;;file:///a\x1b\\a.c\x1b]0;title\a and\x1b7 more \x1b[3",
        "long " * 13_105 + "across the end of a stride",
    ]
    bits = b"".join(signature(text.encode()) for text in texts)
    assert hashlib.sha256(bits).hexdigest()[:16] == PINNED_BITS[_SUFFIX]


def test_segments_are_disposable_and_leave_no_trace_of_a_purge(own):
    count = SEGMENT_BLOCKS + 50
    rng = random.Random(1)
    words = [f"{rng.getrandbits(60):x}-{rng.getrandbits(60):x}" for _ in range(count)]
    for name, numbers in (("even", range(0, count, 2)), ("odd", range(1, count, 2))):
        own.jsonl(f"{CLAUDE}/{name}.jsonl", [claude("user", str(n), words[n] + " " * BLOCK_SIZE, n) for n in numbers])

    tried = [*range(0, count - 50, 143), count - 2, count - 1]

    def found():
        return [n for n in tried if own.search(words[n], context=0) == [f"{words[n]}…"]]

    assert found() == tried
    saved = own.data / f"signatures/recent{_SUFFIX}"
    for damage in (lambda: None, lambda: os.truncate(saved, 10_000), lambda: shutil.rmtree(saved.parent)):
        own.stop()
        damage()
        assert found() == tried
        assert len(list((own.data / "signatures").iterdir())) == 1
    own.client.purge(sessions="odd")
    assert found() == [n for n in tried if n % 2 == 0]
    assert list((own.data / "signatures").iterdir()) == []


def test_live_appends_are_merged(own):
    own.jsonl(f"{CLAUDE}/s.jsonl", [])
    for number in range(70):
        own.append(f"{CLAUDE}/s.jsonl", [claude("user", str(number), f"entry {number}", number)])
        assert len(own.search("entry")) == number + 1
