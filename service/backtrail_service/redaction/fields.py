"""Records and sessions as they may leave the daemon. references/security.md says which fields are masked."""

from backtrail_service.records import Record, Session, StoredRecord
from backtrail_service.redaction.masking import Masker

_TITLE_CHARACTERS = 160
_DETAIL_CHARACTERS = 500
IDS = {"call_id", "model", "access"}


def mask_meta(record: Record, masker: Masker) -> Record:
    if not record.meta.keys() <= IDS:
        record.meta = {name: value if name in IDS else masker.mask(value) for name, value in record.meta.items()}
    return record


def masked_record(stored: StoredRecord, masker: Masker) -> Record:
    record = stored.record
    masked = masker.mask_bytes(stored.text)
    record.text = masked.decode(errors="replace")
    if masked != stored.text:
        record.header = masked_header(record.header, stored.text, masker)
    return mask_meta(record, masker)


def masked_header(characters: int, text: bytes, masker: Masker) -> int:
    """Return how long a result's header is after masking. It can quote a command, and so hold a secret."""
    return len(masker.mask(text.decode()[:characters])) if characters else 0


def masked_session(session: Session, masker: Masker) -> Session:
    session.title = masked_title(session.title, masker)
    session.branch = masker.mask(session.branch)
    session.alias = masker.mask(session.alias)
    return session


def masked_title(title: str, masker: Masker) -> str:
    return one_line(masker.mask(title), _TITLE_CHARACTERS)


def masked_detail(detail: str, masker: Masker) -> str:
    """Return a state's question or error, on one line."""
    return one_line(masker.mask(detail), _DETAIL_CHARACTERS)


def one_line(text: str, longest: int) -> str:
    line = " ".join(text[: 8 * longest].split())
    return line if len(line) <= longest else f"{line[: longest - 1]}…"
