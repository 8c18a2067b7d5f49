from hypothesis import given
from hypothesis import strategies as st

from backtrail_service.facts import Edit, EditKind
from backtrail_service.query.edits.alignment import align, split_lines
from backtrail_service.query.edits.document import Document, normalised
from backtrail_service.query.edits.hunks import fit

TEXTS = st.lists(st.sampled_from(["a", "}", "\n", "\n", "a telling line\n", "another one\n"]), max_size=12).map("".join)


@given(TEXTS, st.integers(0, 30), st.integers(1, 6), TEXTS, st.booleans())
def test_a_line_keeps_its_mark_only_while_it_keeps_its_text(text, start, length, new, everywhere):
    text = normalised(text + "a")
    old = text[start % len(text) :][:length]
    document = Document(text, split_lines(text))
    document.apply(fit(text, Edit("f", EditKind.REPLACE, old, new, everywhere)), None)
    assert document.text == normalised(text.replace(old, new, -1 if everywhere else 1))
    for line, mark in zip(split_lines(document.text), document.marks, strict=True):
        assert mark in (line, None)


@given(TEXTS.map(split_lines), TEXTS.map(split_lines))
def test_only_equal_lines_are_paired_and_each_once(old, new):
    pairs = align(old, new)
    assert [old[index] for index in pairs.values()] == [new[index] for index in pairs]
    assert len(set(pairs.values())) == len(pairs)
