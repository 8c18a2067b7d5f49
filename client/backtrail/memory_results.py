"""Joins the responses of a streaming memory call into one answer."""

from collections.abc import Iterable
from typing import TypeVar

from google.protobuf.message import Message

from backtrail.v1.memory_pb2 import Memory, ShowMemoryResponse

Response = TypeVar("Response", bound=Message)


def joined(responses: Iterable[Response]) -> Response:
    """Merge the responses into the first, and return it."""
    whole, *rest = responses
    for response in rest:
        whole.MergeFrom(response)
    return whole


def with_quotes(responses: Iterable[ShowMemoryResponse]) -> Memory:
    """Return the memory of the first response, with the pieces of quotes that the others carry."""
    first, *pieces = responses
    for piece in pieces:
        first.memory.evidence[piece.evidence_index].quote += piece.quote
    return first.memory
