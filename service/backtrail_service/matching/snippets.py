"""Cutting a match out of its record, after the whole record has been masked."""

from typing import NamedTuple

from backtrail_service.records import Record, StoredRecord
from backtrail_service.redaction.fields import mask_meta
from backtrail_service.redaction.masking import Masker, moved, replaced

LONGEST_STRETCH = 100_000
"""In characters, for the occurrence and for each side of it, so that a match fits in one gRPC message."""


class Match(NamedTuple):
    record: Record
    """Its text is the snippet."""
    match: str
    start: int
    end: int
    score: float = 0.0


def cut_match(stored: StoredRecord, span: tuple[int, int], context: int, masker: Masker, as_typed: str | None) -> Match:
    """Mask a record and cut it down to the occurrence at `span`, with `context` characters on each side.

    `as_typed` is reported as the match, unless the occurrence touches a secret.
    """
    secrets = masker.spans(stored.text)
    text = replaced(stored.text, secrets)
    start, end = moved(*span, secrets)
    context = min(context, LONGEST_STRETCH)
    margin = 4 * context + 4  # enough bytes for one character more than is shown

    found = text[start:end].decode(errors="ignore")
    before = text[max(start - margin, 0) : start].decode(errors="ignore")
    after = found[LONGEST_STRETCH:] + text[end : end + margin].decode(errors="ignore")
    found = found[:LONGEST_STRETCH]
    if len(before) > context:
        before = f"…{before[len(before) - context :]}"
    if len(after) > context:
        after = f"{after[:context]}…"

    record = mask_meta(stored.record, masker)
    record.text = f"{before}{found}{after}".replace("\r", " ").replace("\n", " ")
    record.header = 0
    is_secret = any(secret.start < span[1] and span[0] < secret.end for secret in secrets)
    reported = found if as_typed is None or is_secret else as_typed
    return Match(record, match=reported, start=len(before), end=len(before) + len(found))
