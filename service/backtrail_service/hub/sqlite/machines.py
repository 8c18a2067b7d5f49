"""What the hub knows of machines: their sources, and when they last reported."""

import json

from backtrail_service.deltas import PushedSource, SourceReport
from backtrail_service.hub.engine import Contact
from backtrail_service.records import Problem
from backtrail_service.sources.model import Source
from backtrail_service.store.schema import Connection
from backtrail_service.store.write.transaction import Transaction

_DESCRIPTION = ", ".join(PushedSource._fields)


def sources(db: Connection) -> dict[int, Source]:
    rows = db.execute(f"SELECT id, machine, {_DESCRIPTION} FROM hub_sources ORDER BY id")
    return {
        number: Source(name, kind, file_format, path, agent=agent, default_on=bool(default_on), machine=machine)
        for number, machine, name, kind, file_format, path, agent, default_on in rows
    }


def store_source(tx: Transaction, machine: str, source: PushedSource) -> int:
    """Add a machine's source, or bring its description up to date. Return its id."""
    query = f"SELECT id, {_DESCRIPTION} FROM hub_sources WHERE machine = ? AND name = ? AND path = ?"
    stored = tx.db.execute(query, (machine, source.name, source.path)).fetchone()
    if stored is None:
        (number,) = tx.db.execute(
            """INSERT INTO sources (path, reading, root, transient, horizon, used_at, exclusions)
               VALUES (?, ?, '', 0, 0, 0, '') RETURNING id""",
            (source.path.encode(), json.dumps([machine, source.name])),
        ).fetchone()
    else:
        number = stored[0]
    if stored != (number, *source):
        tx.db.execute("INSERT OR REPLACE INTO hub_sources VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (number, machine, *source))
        tx.changes_sources = True
    return int(number)


def contacts(db: Connection) -> dict[str, Contact]:
    rows = db.execute("SELECT machine, instant, reports FROM hub_contacts")
    return {machine: Contact(instant, _decode_reports(reports)) for machine, instant, reports in rows}


def store_contact(tx: Transaction, machine: str, contact: Contact) -> None:
    """Keep a machine's report. A source that it names is known from then on, even if it has no session."""
    for report in contact.sources:
        store_source(tx, machine, report.source)
    row = (machine, contact.instant, json.dumps(contact.sources))
    tx.db.execute("INSERT OR REPLACE INTO hub_contacts VALUES (?, ?, ?)", row)


def _decode_reports(column: str) -> tuple[SourceReport, ...]:
    return tuple(
        SourceReport(PushedSource(*source), files, bad_lines, tuple(map(Problem._make, problems)))
        for source, files, bad_lines, problems in json.loads(column)
    )
