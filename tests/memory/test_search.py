import math
import random
import re
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtrail_service.matching.terms import any_of, indexed_text
from backtrail_service.memory.db.rows import to_row
from backtrail_service.memory.db.schema import MIGRATIONS
from backtrail_service.memory.model import Memory
from backtrail_service.memory.search import ranking
from backtrail_service.memory.search.bm25 import best_by_bm25
from backtrail_service.memory.search.duplicates import DuplicateIndex
from backtrail_service.memory.search.grams import cosines
from backtrail_service.memory.settings import Settings
from tests.memory.checks import found

TEXTS = st.text("abB 数据🛒.", max_size=12)


def a_memory(number, text, scope=""):
    return Memory(number, 1, scope, text, (), (), False, False, False, 0, 0, 0, 0)


def plain_cosine(*texts):
    units = [memoryview(" ".join(text.lower().split()).encode("utf-16-le")).cast("H").tolist() for text in texts]
    a, b = (Counter(tuple(each[i : i + n]) for n in (2, 3) for i in range(len(each) - n + 1)) for each in units)
    return sum(a[gram] * b[gram] for gram in a) / (math.hypot(*a.values()) * math.hypot(*b.values())) if a and b else 0


def plain_jaccard(*texts):
    a, b = (set(re.findall(r"\w+", indexed_text(text).lower())) for text in texts)
    return len(a & b) / len(a | b) if a and b else 0


def test_many_scripts_are_found(memory):
    texts = {
        "数据库": "数据库迁移",
        "배포": "금요일에는 배포하지 않는다",
        "КЭШ": "кэш живёт сутки",
        "किताब": "यह किताब नई है",
        "สวัสดี": "พูดว่าสวัสดีครับ",
        "resume": "the résumé parser",
        "user name": "call getUserName first",
        "migrating": "migrate first",
    }
    for text in texts.values():
        memory.write(text)
    assert {query: found(memory, query) for query in texts} == {query: [text] for query, text in texts.items()}
    assert memory.search("数据库").hits[0].score == pytest.approx(0.8619, abs=1e-4)


def test_a_query_is_never_syntax(memory):
    memory.write("near the end\0of it", tags="geo")
    for query in ('"near', "NEAR(a b)", "words: near*", "near'; DROP TABLE terms --", "near\0x", "^near", "geo"):
        assert found(memory, query) == ["near the end\0of it"]
    assert found(memory, '"*()') == []


def test_a_search_gives_ten_results_by_default_and_at_most_fifty(memory, plant):
    numbers = plant(*({"text": "the same words"} for _ in range(60)))
    answers = [memory.search("words", **options) for options in ({}, {"limit": 1000})]
    assert [[hit.memory.id for hit in answer.hits] for answer in answers] == [numbers[:10], numbers[:50]]
    assert answers[1].limit == 50
    assert answers[1].truncated is True


def test_near_duplicates_are_kept_out_of_their_scope(memory):
    text = "always run the database migrations before deploying"
    first = memory.write(text).memory.id
    for again, measure in (("Before deploying, always run the database migrations", "jaccard"), (f"{text}s", "cosine")):
        refusal = memory.write(again)
        assert not refusal.HasField("memory")
        assert [(each.memory.id, each.measure) for each in refusal.candidates] == [(first, measure)]
    assert memory.write(text, cwd="other").memory.id
    memory.void(memory.write(text, force=True).memory.id)
    memory.update(first, text="something else entirely")
    assert memory.write(text).candidate_count == 0
    assert memory.write("something else entirely").candidate_count == 1


@settings(max_examples=60)
@given(st.lists(TEXTS, max_size=8), TEXTS, st.integers(0, 8))
def test_the_duplicate_index_equals_comparing_each(texts, query, cut):
    assert cosines(query, texts).tolist() == pytest.approx([plain_cosine(query, text) for text in texts])
    memories = [a_memory(number, text) for number, text in enumerate(texts)]
    index = DuplicateIndex(memories[:cut])
    for each in memories[cut:]:
        index.add([each])
    index.remove(1)
    expected = {
        number: jaccard if (jaccard := plain_jaccard(query, text)) >= 0.5 else plain_cosine(query, text)
        for number, text in enumerate(texts)
        if number != 1 and (plain_jaccard(query, text) >= 0.5 or plain_cosine(query, text) >= 0.301)
    }
    closest, _ = index.near(query, Settings(duplicate_jaccard=0.5, duplicate_cosine=0.301), limit=10)
    assert {each.id: each.similarity for each in closest} == pytest.approx(expected)


def test_pruned_bm25_equals_scoring_every_match():
    chance = random.Random(1)
    words = [f"w{n}" for n in range(80)]

    def some_words(most):
        return chance.choices(words, [1 / rank for rank in range(1, 81)], k=chance.randint(1, most))

    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        db.executescript("".join(MIGRATIONS))
        rows = [to_row(a_memory(n, " ".join(some_words(20)), chance.choice("aab"))) for n in range(1, 400)]
        db.executemany(f"INSERT INTO memories VALUES ({', '.join('?' * len(Memory._fields))})", rows)
        ranking.ensure_index(db)
        for _ in range(100):
            terms = list(dict.fromkeys(some_words(6)))
            most = chance.choice((3, 20))
            query = """SELECT round(bm25(terms), 9) AS score, id FROM terms JOIN memories ON id = terms.rowid
                       WHERE terms MATCH ? AND scope = 'a' ORDER BY score, id LIMIT ?"""
            expected = [score for score, _ in db.execute(query, (any_of(terms), most))]
            assert [each.rank for each in best_by_bm25(db, terms, ["a"], most)] == pytest.approx(expected, abs=1e-8)
