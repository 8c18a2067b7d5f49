"""Records and sessions as they may leave the daemon. references/security.md says which fields are masked."""

from collections.abc import Sequence

from backtrail_service.records import Record, Session
from backtrail_service.redaction.masking import Masker
from backtrail_service.store.read.reading import StoredRecord, by_number
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import Selection

_TITLE_CHARACTERS = 160
_EXCERPT_CHARACTERS = 400
_IDS = {"call_id", "model", "access"}


def mask_meta(record: Record, masker: Masker) -> Record:
    if not record.meta.keys() <= _IDS:
        record.meta = {name: value if name in _IDS else masker.mask(value) for name, value in record.meta.items()}
    return record


def masked_record(stored: StoredRecord, masker: Masker) -> Record:
    stored.record.text = masker.mask_bytes(stored.text).decode(errors="replace")
    return mask_meta(stored.record, masker)


def excerpts(db: Connection, selection: Selection, masker: Masker, numbers: Sequence[int]) -> dict[int, Record]:
    """Records by number, each with the start of its text on one line."""
    records = [masked_record(stored, masker) for stored in by_number(db, selection, numbers)]
    for record in records:
        record.text = one_line(record.text, _EXCERPT_CHARACTERS)
    return dict(zip(numbers, records, strict=True))


def masked_session(session: Session, masker: Masker) -> Session:
    session.title = one_line(masker.mask(session.title), _TITLE_CHARACTERS)
    session.branch = masker.mask(session.branch)
    session.alias = masker.mask(session.alias)
    return session


def one_line(text: str, longest: int) -> str:
    line = " ".join(text[: 8 * longest].split())
    return line if len(line) <= longest else f"{line[: longest - 1]}…"
