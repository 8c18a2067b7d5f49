"""Keeping every response under gRPC's default limit of 4 MiB."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from google.protobuf.message import Message

from backtrail.v1.common_pb2 import Record
from backtrail_service.records import Record as DomainRecord
from backtrail_service.rpc import convert
from backtrail_service.rpc.convert import Sources

Item = TypeVar("Item", bound=Message)

_BATCH_BYTES = 1 << 20
_SLICE_CHARACTERS = 1 << 19  # at most 2 MiB of UTF-8


def batched(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += item.ByteSize() + 8
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def sliced(record: Record, text: str) -> Iterator[Record]:
    """The record, or for a long one its start and then the rest of its text."""
    if len(text) <= _SLICE_CHARACTERS:
        yield record
        return
    for start in range(0, len(text), _SLICE_CHARACTERS):
        piece = record if start == 0 else Record()
        piece.text, piece.continued = (text[start : start + _SLICE_CHARACTERS], start + _SLICE_CHARACTERS < len(text))
        yield piece


def record_responses(response: Callable[..., Item], sources: Sources, records: Iterable[DomainRecord]) -> list[Item]:
    pieces = (piece for each in records for piece in sliced(convert.record(each, sources), each.text))
    return [response(records=batch) for batch in batched(pieces)]
