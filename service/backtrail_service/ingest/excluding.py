"""Erasing what a config excludes from sources that were stored before it did."""

from collections.abc import Iterable
from functools import partial

from backtrail_service.sources.exclusions import Exclusions
from backtrail_service.store import catalogue
from backtrail_service.store.catalogue import StoredSource
from backtrail_service.store.schema import Connection
from backtrail_service.store.store import Store
from backtrail_service.store.write import erasing
from backtrail_service.store.write.transaction import Transaction


async def erase_excluded(store: Store, sources: Iterable[StoredSource], exclusions: Exclusions) -> None:
    """Erase the excluded sessions of these sources in one go, since each erasure rewrites the whole store."""
    outdated = [source.id for source in sources if source.exclusions != str(exclusions)]
    if not exclusions or not outdated:
        return
    if sessions_by_source := await store.read(_excluded_sessions, outdated, exclusions):
        await store.erase(partial(_exclude, sessions_by_source, exclusions))


def excluded_in(db: Connection, source_id: int, exclusions: Exclusions) -> list[int]:
    """Return the stored sessions of a source that are to be kept out."""
    return [
        session
        for session, path, agent, cwd in catalogue.origins(db, source_id)
        if exclusions.hides_session(agent, cwd) or exclusions.hides_file(path)
    ]


def _excluded_sessions(db: Connection, sources: list[int], exclusions: Exclusions) -> dict[int, list[int]]:
    found = {source: excluded_in(db, source, exclusions) for source in sources}
    return {source: sessions for source, sessions in found.items() if sessions}


def _exclude(sessions_by_source: dict[int, list[int]], exclusions: Exclusions, tx: Transaction) -> None:
    for source, sessions in sessions_by_source.items():
        catalogue.read_again(tx, source, str(exclusions))
        erasing.exclude_sessions(tx, sessions)
