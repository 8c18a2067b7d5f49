import sqlite3
import sys
import unicodedata
from contextlib import closing

import pytest

from backtrail_service.matching.terms import FTS_TOKENIZER, indexed_text


@pytest.mark.slow
def test_fts5_splits_no_term_whatever_character_it_holds():
    characters = (chr(code) for code in range(0x80, sys.maxunicode + 1))
    assigned = (each for each in characters if unicodedata.category(each) not in ("Cn", "Cs", "Co"))
    kept = {each for each in indexed_text(" ".join(assigned)).lower() if not each.isascii()}
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE VIRTUAL TABLE words USING fts5(text, tokenize = '{FTS_TOKENIZER}')")
        db.execute("CREATE VIRTUAL TABLE terms USING fts5vocab(words, instance)")
        db.executemany("INSERT INTO words VALUES (?)", [(f"a{each}b",) for each in kept])
        split = db.execute("SELECT text FROM words WHERE rowid IN (SELECT doc FROM terms WHERE offset > 0)").fetchall()
    assert len(kept) > 100_000
    assert split == []
