from contextlib import contextmanager

import pytest

from backtrail import BacktrailError

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


@contextmanager
def refused(reason, match=None):
    with pytest.raises(BacktrailError, match=match) as raised:
        yield raised
    assert raised.value.reason == reason


def ids(memories):
    return [each.id for each in memories]


def found(memory, query, **options):
    return [hit.memory.text for hit in memory.search(query, **options).hits]


def files_holding(folder, word):
    return [path.name for path in folder.rglob("*") if path.is_file() and word.encode() in path.read_bytes()]
