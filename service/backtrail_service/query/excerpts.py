"""Quoting the beginnings of records."""

from collections.abc import Iterable

from backtrail_service.index import Filter
from backtrail_service.records import Record
from backtrail_service.redaction.fields import one_line
from backtrail_service.results import RecordId
from backtrail_service.views import View

_CHARACTERS = 400


async def excerpts(view: View, where: Filter, ids: Iterable[RecordId | None]) -> dict[RecordId | None, Record]:
    """Return records by id, each with the start of its text on one line. Gone records and None are left out."""
    records = await view.index.fetch(where, [each for each in ids if each], view.masker)
    quoted: dict[RecordId | None, Record] = {}
    for record_id, record in records.items():
        record.text = one_line(record.text[record.header :], _CHARACTERS)
        record.header = 0
        quoted[record_id] = record
    return quoted
