import hashlib
from itertools import combinations

import pytest

from backtrail_service.store.blocks import BlockInfo
from backtrail_service.store.exact.grams import gram_bits, query_bits, signature
from backtrail_service.store.exact.signatures import _SUFFIX, SEGMENT_BLOCKS, Signatures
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


def test_a_query_tests_its_own_bits_and_leaves_out_only_the_pairs_of_a_long_one():
    text = "a bc  déf ghij\nklmno pqrstu v w x y z".encode()
    for start, end in combinations(range(len(text) + 1), 2):
        grams = gram_bits(text[start:end])
        pairs = grams.pairs if end - start < 15 else ()
        assert set(query_bits(text[start:end])) == {*grams.fours, *grams.joints, *pairs}


def test_signatures_stay_with_their_blocks_through_removals_sealing_and_a_restart(tmp_path):
    signed = [signature(word) for word in (b"apricot", b"blueberry", b"cranberry")]
    blocks = {n: BlockInfo(n, 0, n, n, n, small=n % 7 == 0) for n in range(1, 2 * SEGMENT_BLOCKS)}
    signatures = Signatures(tmp_path, [], None)
    for start in range(1, len(blocks), 100):
        added = [(blocks[n], signed[n % 3]) for n in range(start, start + 100) if n in blocks]
        removed = [blocks.pop(n).id for n in (start - 51, start - 2, start - 1) if n in blocks]
        signatures.update(added, removed)
    expected = [n for n in blocks if n % 3 == 1]
    assert sorted(signatures.candidates(b"blueberry", [0]).ids) == expected
    signatures.close()
    assert sorted(Signatures(tmp_path, blocks.values(), None).candidates(b"blueberry", [0]).ids) == expected


@pytest.mark.slow
def test_live_appends_are_merged(own):
    own.jsonl(f"{CLAUDE}/s.jsonl", [])
    for number in range(70):
        own.append(f"{CLAUDE}/s.jsonl", [claude("user", str(number), f"entry {number}", number)])
        assert len(own.search("entry")) == number + 1
