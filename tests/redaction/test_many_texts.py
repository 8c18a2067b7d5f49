"""Masking many texts together gives what masking each of them does."""

import string

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from backtrail_service.redaction.masking import masker

RANDOM = "q7Zr2Kx9Lm4Vb8Nc1Td6Wf3Hy5Js0Pg7Ue2Ao9Ri4Xk8Mz1B"
WORDS = ["password=", "--token ", "Vi0lin4455", "sk-", "\x1b[1m", "https://", "/src/shop/", "密码", "==", " ", "\n"]
FRAGMENTS = st.one_of(
    st.sampled_from(WORDS),
    st.integers(1, len(RANDOM)).map(lambda length: RANDOM[:length]),
    st.integers(38, 42).map(lambda length: "z" * length),
    st.text(string.ascii_letters + string.digits + "_+/-", max_size=30),
)
TEXTS = st.lists(st.lists(FRAGMENTS, max_size=6).map("".join), max_size=6)


@pytest.mark.parametrize("settings", [(True, ()), (True, ("^q7|p$",)), (False, ())])
@given(texts=TEXTS)
@example(texts=["", RANDOM[:20], RANDOM[20:], RANDOM, "", f"{'a/' * 30} {RANDOM}"])
@example(texts=["z" * 39, "z" * 40, f"{RANDOM[:24]}{'-' * 16}", f"{RANDOM[:23]}{'-' * 17}"])
@example(texts=[f"{RANDOM[:20]}\x1b[1m{RANDOM[20:]}", "--token Vi0lin4455"])
def test_many_texts_are_masked_as_each_is_alone(settings, texts):
    chosen = masker(*settings)
    encoded = [text.encode() for text in texts]
    alone = [chosen.mask_bytes(text) for text in encoded]
    assert chosen.mask_among(encoded) == {index: text for index, text in enumerate(alone) if text != encoded[index]}
    assert chosen.mask_each(texts) == [chosen.mask(text) for text in texts]
