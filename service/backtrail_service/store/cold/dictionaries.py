"""Reading the dictionaries that cold blocks were compressed with.

Thousands of blocks depend on each, so it is stored twice, in tables that share no page.
"""

from contextlib import suppress

import zstandard

from backtrail_service.runtime.storage_errors import STORE_ERRORS
from backtrail_service.store.schema import Connection

Dictionary = zstandard.ZstdCompressionDict

FIRST_COPIES = "dictionary_data"
SPARE_COPIES = "dictionary_spares"

# Ids are random, so the stores that one process reads can share this.
_loaded: dict[int, Dictionary] = {}


def dictionary_of(db: Connection, data: bytes) -> Dictionary | None:
    """Return the dictionary that a compressed block names, if it names one."""
    dictionary_id = zstandard.get_frame_parameters(data).dict_id
    return load(db, dictionary_id) if dictionary_id else None


def load(db: Connection, dictionary_id: int) -> Dictionary:
    """Return a dictionary, from memory or from a copy that is sound."""
    dictionary = _loaded.get(dictionary_id)
    if dictionary is None:
        with suppress(*STORE_ERRORS):
            dictionary = read_copy(db, FIRST_COPIES, dictionary_id)
        if dictionary is None:
            dictionary = read_copy(db, SPARE_COPIES, dictionary_id)
        # Its first use prepares it, which two threads must not do at once.
        zstandard.ZstdDecompressor(dict_data=dictionary)
        _loaded[dictionary_id] = dictionary
    return dictionary


def read_copy(db: Connection, table: str, dictionary_id: int) -> Dictionary:
    """Read one copy from the disk. Raises one of `STORE_ERRORS` if it is damaged or missing."""
    found = db.execute(f"SELECT CAST(data AS BLOB) FROM {table} WHERE id = ?", (dictionary_id,)).fetchone()
    if found is None:
        raise zstandard.ZstdError(f"dictionary {dictionary_id} is missing")
    return Dictionary(zstandard.decompress(found[0]))


def unload(dictionary_id: int) -> None:
    _loaded.pop(dictionary_id, None)
