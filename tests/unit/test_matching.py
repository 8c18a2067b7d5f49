"""The filters that spare a search from scanning everything lose no match."""

import random
import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail_service.matching.folding import loosely_folded, outline
from backtrail_service.matching.matchers import Literal, Regex
from backtrail_service.matching.regex_sieve import sieve_for
from backtrail_service.store.blocks import BlockInfo
from backtrail_service.store.exact.grams import signature
from backtrail_service.store.exact.signatures import Signatures
from tests.support.examples import examples
from tests.support.odd_text import ACCENTS, ODD_WORDS, TORN_CODES, WORDS, as_seen, decomposed, holds, regexes


@pytest.mark.slow
def test_no_neighbour_in_a_block_hides_a_record(tmp_path):
    rng = random.Random(1)
    for number in range(3000):
        before, words, after = ("".join(rng.choices(ODD_WORDS, k=rng.randint(1, 4))) for _ in range(3))
        before += rng.choice([*TORN_CODES, *ACCENTS])
        query = rng.choice([str, decomposed])(as_seen(words)[rng.randrange(2) :][: rng.randint(1, 12)])
        matcher = Literal(query)
        assert matcher.matches(words.encode()) == holds(words, query)
        if not holds(words, query):
            continue
        start, end = matcher.span(words.encode())
        assert holds(words.encode()[start:end].decode(), query)
        block = (before + words + after).encode()
        first, last = matcher.reach(block)
        assert first <= len((before + words).encode())
        assert last >= len(before.encode())
        if number % 5 == 0:
            signatures = Signatures(tmp_path, [], signature)
            signatures.update([(BlockInfo(1, 0, 0, 0, 0, True), signature(block))], ())
            assert signatures.candidates(matcher.required, [0]).ids.tolist() == [1]


def test_every_form_of_a_character_has_one_outline():
    characters = (chr(code) for code in range(0x30000) if not 0xD800 <= code < 0xE000)
    changing = " ".join(each for each in characters if decomposed(each) != each or each.casefold() != each)
    assert outline(decomposed(changing).encode()) == outline(changing.encode())
    assert outline(changing.casefold().encode()) == outline(changing.encode())


@examples(60)
@given(regexes(), st.lists(st.sampled_from(WORDS), max_size=40).map("".join))
def test_the_sieve_of_long_scans_loses_no_match(pattern, words):
    found = re.search(pattern, words, re.IGNORECASE)
    assert not found or sieve_for(pattern).search(found[0].encode())


@pytest.mark.parametrize("pattern", [r"kiss \d", r"kiss(?<!akiss)", r"kiss\b", r"kiss$", r"kiss|a", r"ki+ss \d", "İss"])
@pytest.mark.parametrize("before", ["", "a", "akiss ", "KISS x ", "ß ẞ ŉ ", "\u212aıſs 1 ", "灰度 kiss "])
def test_skipping_to_the_prefix_of_a_regex_finds_what_re_does(pattern, before):
    text = f"{before}Kiss 2 kiss"
    start, end = Regex(pattern).span(text.encode())
    found = re.search(pattern, text, re.IGNORECASE)
    assert text.encode()[:start].decode() == text[: found.start()]
    assert text.encode()[start:end].decode() == found[0]


@pytest.mark.slow
def test_signatures_merge_every_pair_that_re_takes_for_one_letter():
    cased = "".join(c for c in map(chr, range(sys.maxunicode)) if c.lower() != c or c.upper() != c)
    for letter in cased:
        assert {loosely_folded(other.encode()) for other in re.findall(f"(?i){letter}", cased)} == {
            loosely_folded(letter.encode())
        }
