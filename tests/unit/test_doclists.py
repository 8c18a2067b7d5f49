"""Lists that are read from FTS5's pages equal what FTS5 itself answers."""

import random
from contextlib import closing

import pytest

from backtrail_service.store.ranked.doclists import Doclists
from backtrail_service.store.ranked.postings import PostingsFile

COMMON = ["raised", "raises", "class", "classic", "Größe", "灰度", "a", "zz" * 100]
RARE = [f"word{number}" for number in range(150)]


def matching(db, term):
    return [number for (number,) in db.execute("SELECT rowid FROM words WHERE words MATCH ?", (f'"{term}"',))]


def grow(db, chance, first):
    """Add a segment of documents, whose row ids take from one to three bytes. Return the next row id."""
    number = first
    with db:
        for _ in range(chance.randrange(1, 200)):
            words = chance.sample(COMMON, 4) + chance.sample(RARE, 2)
            db.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (number, " ".join(words)))
            number += chance.choices([1, 200, 20_000], [50, 2, 1])[0]
    return number


@pytest.fixture
def db(tmp_path):
    with closing(PostingsFile(tmp_path / "ranked.db")) as file:
        yield file._open()


@pytest.mark.parametrize("page_size", [64, 300, 4050])
def test_the_pages_hold_what_fts5_finds_also_amid_a_merge(db, page_size):
    chance = random.Random(page_size)
    db.execute("INSERT INTO words (words, rank) VALUES ('pgsz', ?)", (page_size,))
    number = 0
    with closing(Doclists(db, large_segment=0)) as doclists:
        for _ in range(14):
            number = grow(db, chance, number)
            with db:
                db.execute("INSERT INTO words (words, rank) VALUES ('merge', ?)", (chance.randrange(1, 12),))
            for term in [*COMMON, *chance.sample(RARE, 5), "absent", "0", "龥"]:
                assert doclists.in_large_segments(term).tolist() == matching(db, term)


@pytest.mark.parametrize("large_segment", [0, 20, 10_000])
def test_fts5_answers_for_the_small_segments(db, large_segment):
    chance = random.Random(0)
    db.execute("INSERT INTO words (words, rank) VALUES ('pgsz', 128)")
    number = 0
    for _ in range(19):
        number = grow(db, chance, number)
    with closing(Doclists(db, short_list=10, large_segment=large_segment)) as doclists:
        for term in [*COMMON, *RARE[:5], "absent"]:
            assert doclists.holders(term).tolist() == matching(db, term)


def test_pages_of_an_unknown_format_are_left_to_fts5(db):
    grow(db, random.Random(0), first=0)
    db.execute("UPDATE words_config SET v = 99 WHERE k = 'version'")
    with closing(Doclists(db, large_segment=0)) as doclists:
        assert doclists.in_large_segments("class").tolist() == []
