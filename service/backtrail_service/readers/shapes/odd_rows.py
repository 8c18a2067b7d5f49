"""Keeping one row of an unexpected shape from costing its session or its file."""

from collections.abc import Iterator
from contextlib import contextmanager

from backtrail_service.readers.log import Log
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_rows

_SHAPE_ERRORS = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)


@contextmanager
def skip_if_odd(owner: Transcript | Log) -> Iterator[None]:
    """Count the row that the block reads as invalid if its shape makes the block fail, and go on."""
    try:
        yield
    except _SHAPE_ERRORS:
        owner.invalid += 1


def object_rows(items: object, owner: Transcript | Log) -> list[Row]:
    """Return the objects in a list, and count its other items as invalid."""
    rows = as_rows(items)
    if isinstance(items, list):
        owner.invalid += len(items) - len(rows)
    return rows
