"""Keeping every response under gRPC's default limit of 4 MiB."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from google.protobuf.message import Message

from backtrail.v1.common_pb2 import Record
from backtrail_service.record_pages import RecordPage
from backtrail_service.records import Record as DomainRecord
from backtrail_service.rpc import convert
from backtrail_service.rpc.convert import Sources

Item = TypeVar("Item", bound=Message)

_BATCH_BYTES = 1 << 20
_LARGEST_RESPONSE = 3 << 20
_SLICE_CHARACTERS = 1 << 19  # at most 2 MiB of UTF-8


def batched(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += item.ByteSize() + 8
        if size >= _BATCH_BYTES:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def sliced(record: Record) -> Iterator[Record]:
    """Yield the record, or for a long one its start and then the rest of its text."""
    text = record.text
    if len(text) <= _SLICE_CHARACTERS:
        yield record
        return
    for start in range(0, len(text), _SLICE_CHARACTERS):
        piece = record if start == 0 else Record()
        end = start + _SLICE_CHARACTERS
        piece.text = text[start:end]
        piece.continued = end < len(text)
        yield piece


def record_responses(response: Callable[..., Any], sources: Sources, records: Iterable[DomainRecord]) -> list[bytes]:
    """Return records as serialized responses. Most pages fit in one, and then no record is copied or measured."""
    whole = response()
    add = whole.records.add
    if isinstance(records, RecordPage):
        convert.add_records(records, sources, add)
    else:
        for each in records:
            convert.record(each, sources, add)
    serialized = whole.SerializeToString()
    if len(serialized) <= _LARGEST_RESPONSE:
        return [serialized] if serialized else []
    pieces = (piece for record in whole.records for piece in sliced(record))
    return [response(records=batch).SerializeToString() for batch in batched(pieces)]
