"""Joins the responses of a streaming memory call into one answer."""

from collections.abc import Iterable
from typing import TypeVar

from google.protobuf.message import Message

from backtrail.v1.memory_pb2 import Memory, ShowMemoryResponse

Response = TypeVar("Response", bound=Message)


def joined(responses: Iterable[Response]) -> Response:
    whole, *rest = responses
    for response in rest:
        whole.MergeFrom(response)
    return whole


def with_quotes(responses: Iterable[ShowMemoryResponse]) -> Memory:
    first, *stretches = responses
    for stretch in stretches:
        first.memory.evidence[stretch.evidence_index].quote += stretch.quote
    return first.memory
