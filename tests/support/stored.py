"""Looking into a data folder."""

import sqlite3
from contextlib import closing

import zstandard

from backtrail_service.store.blocks import block_text


def store_rows(data, query):
    with closing(sqlite3.connect(f"file:{data}/store.db?mode=ro", uri=True)) as db:
        return db.execute(query).fetchall()


def dictionary_text(data):
    copies = store_rows(data, "SELECT data FROM dictionary_data UNION ALL SELECT data FROM dictionary_spares")
    return b"".join(zstandard.decompress(copy) for (copy,) in copies)


def block_texts(data):
    """The text of every block that has data, whether or not anything points to it."""
    with closing(sqlite3.connect(f"file:{data}/store.db?mode=ro", uri=True)) as db:
        db.execute("BEGIN")
        blocks = db.execute("SELECT id FROM block_data UNION SELECT id >> 16 FROM cold_parts").fetchall()
        return {block: block_text(db, block) for (block,) in blocks}


def all_bytes(data):
    """Every byte of a data folder, and of every zstd frame in its store."""
    unpacked = [*block_texts(data).values(), dictionary_text(data)]
    return b"".join([*unpacked, *(path.read_bytes() for path in data.rglob("*") if path.is_file())])
