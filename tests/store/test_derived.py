"""Every derived index is on the store's list, and forgets what is purged."""

from contextlib import closing

from backtrail_service.store.store import Store
from tests.support.logs import CLAUDE, claude

NOT_DERIVED = ("store.db", "memory.db", "daemon.", "start.lock", "checked", "tmp")


def files_below(paths):
    return [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]


async def test_each_derived_index_is_listed_and_forgets_a_purged_session(own):
    own.jsonl(f"{CLAUDE}/kept.jsonl", [claude("user", "u1", "a heron")])
    own.jsonl(f"{CLAUDE}/purged.jsonl", [claude("user", "u2", "a quokka")])
    assert own.search("quokka", ranked=True)
    own.client.purge(sessions="purged")
    assert own.search("heron", ranked=True)
    own.stop()

    with closing(Store(own.data)) as store:
        derived = store.derived
    others = {path for path in own.data.iterdir() if not path.name.startswith(NOT_DERIVED)}
    assert others <= {path for index in derived for path in index.paths}
    for index in derived:
        files = files_below(index.paths)
        assert files or index is store.vectors  # those need models; see tests/meaning
        assert not [file for file in files if b"quokka" in file.read_bytes()]
