"""Records and sessions as they may leave the daemon. Ids and paths of logs are never masked."""

from backtrail_service.records import Record, Session
from backtrail_service.redaction.masking import Masker
from backtrail_service.store.reading import StoredRecord

_TITLE_CHARACTERS = 160
_IDS = ("call_id", "model", "access")


def mask_meta(record: Record, masker: Masker) -> Record:
    for name, value in record.meta.items():
        if name not in _IDS:
            record.meta[name] = masker.mask(value)
    return record


def masked_record(stored: StoredRecord, masker: Masker) -> Record:
    stored.record.text = masker.mask_bytes(stored.text).decode(errors="replace")
    return mask_meta(stored.record, masker)


def masked_session(session: Session, masker: Masker) -> Session:
    session.title = one_line(masker.mask(session.title), _TITLE_CHARACTERS)
    session.branch = masker.mask(session.branch)
    return session


def one_line(text: str, longest: int) -> str:
    line = " ".join(text[: 8 * longest].split())
    return line if len(line) <= longest else f"{line[: longest - 1]}…"
