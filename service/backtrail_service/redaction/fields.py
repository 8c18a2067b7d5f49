"""Records and sessions as they may leave the daemon. references/security.md says which fields are masked."""

from backtrail_service.records import Record, Session, StoredRecord
from backtrail_service.redaction.masking import Masker

_TITLE_CHARACTERS = 160
_IDS = {"call_id", "model", "access"}


def mask_meta(record: Record, masker: Masker) -> Record:
    if not record.meta.keys() <= _IDS:
        record.meta = {name: value if name in _IDS else masker.mask(value) for name, value in record.meta.items()}
    return record


def masked_record(stored: StoredRecord, masker: Masker) -> Record:
    stored.record.text = masker.mask_bytes(stored.text).decode(errors="replace")
    return mask_meta(stored.record, masker)


def masked_session(session: Session, masker: Masker) -> Session:
    session.title = one_line(masker.mask(session.title), _TITLE_CHARACTERS)
    session.branch = masker.mask(session.branch)
    session.alias = masker.mask(session.alias)
    return session


def one_line(text: str, longest: int) -> str:
    line = " ".join(text[: 8 * longest].split())
    return line if len(line) <= longest else f"{line[: longest - 1]}…"
