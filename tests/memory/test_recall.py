import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, Truncation, models, pre_tokenizers

from tests.memory.checks import refused
from tests.support.examples import examples

DELIMITERS = ["</m>", "``", "\n- ("]
TEXTS = st.lists(st.sampled_from([*DELIMITERS, "`", "word ", "数据", "🛒", "\x1b", "x" * 40]), max_size=8).map("".join)


@pytest.fixture
def count_tokens(home):
    """Saves a tokenizer that would truncate, and counts with one that does not."""
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "word": 1}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    whole = tokenizer.compile()
    tokenizer.truncation = Truncation(max_length=4)
    tokenizer.save(home.path / "tokenizer.json")
    return lambda text: len(whole.encode(text).ids)


def test_pinned_come_first_and_then_the_ten_most_recent(memory, plant):
    pinned, *others = plant({"text": "two\nlines", "pinned": True}, *({"text": f"fact {n}"} for n in range(12)))
    block = memory.recall()
    assert block.included == [pinned, *others[:1:-1]]
    assert block.older == 2
    assert block.text.startswith(
        f"Memories:\n- (#{pinned}, rev 1, pinned, stale) two\n  lines\n- (#{others[-1]}, rev 1"
    )
    short = memory.recall(max_chars=130)
    assert short.included[:2] == [pinned, others[-1]]
    assert sorted([*short.included[1:], *short.omitted_recent]) == others[2:]
    assert short.text.endswith(f"\n(left out: {len(short.omitted_recent)} recent)")


@pytest.mark.slow
def test_a_block_stays_inside_its_budgets(home, memory, count_tokens):
    @examples(6)
    @given(
        st.lists(st.tuples(TEXTS, st.booleans()), max_size=6),
        st.lists(st.tuples(st.integers(1, 400), st.integers(1, 90)), min_size=3, max_size=3),
    )
    def check(drafts, budgets):
        home.configure(memory={"scope": uuid.uuid4().hex, "escape_sequences": DELIMITERS})

        def write(pinned):
            texts = [f"a{text}" for text, is_pinned in drafts if is_pinned == pinned]
            return [memory.write(text, pinned=pinned, force=True).memory.id for text in texts]

        def recall():
            return [memory.recall(max_chars=c, max_tokens=t, tokenizer="tokenizer.json") for c, t in budgets]

        pinned = write(pinned=True)
        alone = recall()
        recent = write(pinned=False)
        for (chars, tokens), before, block in zip(budgets, alone, recall(), strict=True):
            assert len(block.text) == block.chars
            assert block.chars <= chars
            assert count_tokens(block.text) == block.tokens
            assert block.tokens <= tokens
            assert not any(sequence in block.text for sequence in (*DELIMITERS, "\x1b"))
            assert sorted([*block.included, *block.omitted_pinned, *block.omitted_recent]) == pinned + recent
            assert all(f"#{number}, rev 1" in block.text for number in block.included)
            assert block.included[: len(before.included)] == list(before.included)
            assert not block.omitted_pinned or len(block.omitted_recent) == len(recent)

    check()


def test_a_pinned_write_tells_what_is_left(home, memory, count_tokens):
    home.configure(memory={"recall_max_chars": 80, "recall_max_tokens": 50, "tokenizer": "tokenizer.json"})
    budget = memory.write("word by word", pinned=True).budget
    block = memory.recall().text
    assert budget.chars_left == 80 - len(block)
    assert budget.tokens_left == 50 - count_tokens(block)
    assert not memory.write("unpinned").HasField("budget")
    home.write("tokenizer.json", "private words")
    budget = memory.write("long " * 16, pinned=True).budget
    assert budget.chars_left < 0
    assert "is not a tokenizer.json" in budget.problem


@pytest.mark.parametrize("options", [{"max_chars": 0}, {"max_tokens": 5}, {"tokenizer": "absent"}, {"tokenizer": "."}])
def test_limits_that_cannot_be_kept_are_refused(memory, options):
    with refused("MEMORY_INVALID_ARGUMENT"):
        memory.recall(**options)
