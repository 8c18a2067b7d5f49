"""Keeping every response under gRPC's default limit of 4 MiB."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from google.protobuf.message import Message

from backtrail.v1.common_pb2 import Record
from backtrail_service.records import Record as DomainRecord
from backtrail_service.rpc import convert
from backtrail_service.rpc.convert import Sources

Item = TypeVar("Item", bound=Message)
Sized = TypeVar("Sized")

_BATCH_BYTES = 1 << 20
_SLICE_CHARACTERS = 1 << 19  # at most 2 MiB of UTF-8


def batched(items: Iterable[Item]) -> Iterator[list[Item]]:
    return _by_size(items, lambda item: item.ByteSize() + 8)


def sliced(record: Record, text: str) -> Iterator[Record]:
    """The record, or for a long one its start and then the rest of its text."""
    if len(text) <= _SLICE_CHARACTERS:
        yield record
        return
    for start in range(0, len(text), _SLICE_CHARACTERS):
        piece = record if start == 0 else Record()
        piece.text, piece.continued = (text[start : start + _SLICE_CHARACTERS], start + _SLICE_CHARACTERS < len(text))
        yield piece


def record_responses(response: Callable[..., Any], sources: Sources, records: Iterable[DomainRecord]) -> list[bytes]:
    """Serialized. Messages that are written end to end parse as one, so no record is copied or measured."""

    def one_each() -> Iterator[bytes]:
        for each in records:
            single = response()
            record = convert.record(each, sources, single.records.add)
            if len(each.text) <= _SLICE_CHARACTERS:
                yield single.SerializeToString()
            else:
                yield from (response(records=[piece]).SerializeToString() for piece in sliced(record, each.text))

    return [b"".join(batch) for batch in _by_size(one_each(), len)]


def _by_size(items: Iterable[Sized], size_of: Callable[[Sized], int]) -> Iterator[list[Sized]]:
    batch: list[Sized] = []
    size = 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
