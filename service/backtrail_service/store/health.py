"""Looking for damage in the store."""

from typing import NamedTuple

from backtrail_service.matching.folding import loosely_folded
from backtrail_service.runtime.storage_errors import STORE_ERRORS, is_damage
from backtrail_service.store.blocks import block_text
from backtrail_service.store.cold import dictionaries
from backtrail_service.store.cold.parts import is_part_of
from backtrail_service.store.exact.signatures import Signatures
from backtrail_service.store.schema import Connection, Flag
from backtrail_service.store.selection import listed

_SIGNED_SAMPLE = 300


class FileState(NamedTuple):
    source: int
    path: bytes
    size: int
    problem: str
    has_failed: bool
    is_generic: bool
    places: int
    bad_lines: int


def find_damage(db: Connection, deep: bool) -> str:
    """Say what is wrong with the store, or return an empty string."""
    try:
        (verdict,) = db.execute(f"PRAGMA {'integrity_check' if deep else 'quick_check'}(1)").fetchone()
        if verdict != "ok":
            return " ".join(verdict.split())
        for (dictionary,) in db.execute("SELECT id FROM dictionaries").fetchall():
            for table in (dictionaries.FIRST_COPIES, dictionaries.SPARE_COPIES):
                dictionaries.read_copy(db, table, dictionary)
        for (block,) in db.execute("SELECT id FROM blocks") if deep else ():
            (end,) = db.execute("SELECT max(start + size) FROM records WHERE block = ?", (block,)).fetchone()
            if (end or 0) > len(block_text(db, block)):
                return f"block {block} is shorter than its records"
        query = f"""SELECT count(*) FROM (SELECT DISTINCT block FROM records WHERE block > 0) r
                    WHERE block NOT IN (SELECT id FROM block_data)
                          AND NOT EXISTS (SELECT 1 FROM cold_parts WHERE {is_part_of("r.block")})"""
        (missing,) = db.execute(query).fetchone()
    except STORE_ERRORS as error:
        if not is_damage(error):
            raise
        return str(error)
    return f"{missing} blocks of text are missing" if missing else ""


def wrong_signatures(db: Connection, signatures: Signatures) -> tuple[int, int]:
    """Try a sample of blocks. Return how many a search for their own text would pass over, and the sample's size."""
    sample = db.execute(f"SELECT id, lane FROM blocks WHERE NOT small ORDER BY random() LIMIT {_SIGNED_SAMPLE}")
    wrong = tried = 0
    for block, lane in sample.fetchall():
        found = signatures.candidates(loosely_folded(block_text(db, block)), [lane])
        if block <= found.known_through and block not in found.ids and signatures.has(block):
            wrong += 1
        tried += 1
    return wrong, tried


def miscounted_messages(db: Connection) -> int:
    query = f"""SELECT (SELECT count(*) FROM records WHERE flags & {Flag.COUNTED:d})
                     - (SELECT coalesce(sum(messages), 0) FROM activity)"""
    return abs(int(db.execute(query).fetchone()[0]))


def file_states(db: Connection, sources: tuple[int, ...]) -> list[FileState]:
    query = f"""SELECT f.source, path, size, problem, stamps = '' OR f.invalid > 0, is_generic,
                       coalesce(sum(s.places), 0), coalesce(sum(s.invalid), 0)
                FROM files f LEFT JOIN sessions s ON s.file = f.id
                WHERE f.source IN {listed(sources)} AND NOT gone AND (NOT is_index OR problem != '')
                GROUP BY f.id ORDER BY mtime_ns DESC"""
    return list(map(FileState._make, db.execute(query)))


def stored_digests(db: Connection, source: int, path: bytes) -> dict[str, set[tuple[int, int, int]]]:
    """Return the key, piece and digest of every record of a file, by session."""
    query = """SELECT s.id, slot FROM files f JOIN sessions s ON s.file = f.id
               WHERE f.source = ? AND path = ? AND NOT archived"""
    return {
        slot: set(db.execute("SELECT key, piece, digest FROM records WHERE session = ?", (session,)))
        for session, slot in db.execute(query, (source, path)).fetchall()
    }


def purged_identities(db: Connection) -> set[int]:
    return {identity for (identity,) in db.execute("SELECT identity FROM tombstones UNION SELECT mark FROM excluded")}
