import hashlib
from itertools import combinations

import pytest

from backtrail_service.store.exact.grams import gram_bits, signature
from backtrail_service.store.exact.signatures import _SUFFIX
from tests.support.logs import CLAUDE, claude

# Stored signatures are trusted if their suffix is today's. So never edit a line here: change the suffix, and add one.
PINNED_BITS = {
    ".bits3": "99d4d42b130c46f5",
    ".bits4": "39184ce62c62a1e3",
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


def test_a_text_has_the_bits_of_each_of_its_parts():
    text = b"a bc  def ghij klmno pqrstu v w x y z"
    bits = {bit for kind in gram_bits(text) for bit in kind}
    for start, end in combinations(range(len(text) + 1), 2):
        assert {bit for kind in gram_bits(text[start:end]) for bit in kind} <= bits


@pytest.mark.slow
def test_live_appends_are_merged(own):
    own.jsonl(f"{CLAUDE}/s.jsonl", [])
    for number in range(70):
        own.append(f"{CLAUDE}/s.jsonl", [claude("user", str(number), f"entry {number}", number)])
        assert len(own.search("entry")) == number + 1
