import itertools
import json

from backtrail_service.readers.values import parse

# One from each range that UTF-8 treats differently.
BYTES = b"A\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xe0\xe1\xed\xf0\xf4\xf5\xf8"


def test_bad_bytes_are_replaced_as_python_replaces_them():
    texts = [bytes(each) for size in range(1, 5) for each in itertools.product(BYTES, repeat=size)]
    assert [text for text in texts if parse(b'"%s"' % text) != text.decode(errors="replace")] == []


def test_half_an_emoji_is_kept():
    assert parse(json.dumps("cut \ud83d").encode()) == "cut \ud83d"


def test_a_byte_order_mark_is_passed_over():
    assert parse(b'\xef\xbb\xbf{"a": 1}') == {"a": 1}
