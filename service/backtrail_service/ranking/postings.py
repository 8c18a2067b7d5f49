"""What an engine hands over for scoring: its documents, and which of them hold each term."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

DOCUMENT = np.dtype([("record", "<i8"), ("session", "<i4"), ("length", "<f4"), ("is_tool", "?")])

Integers = NDArray[np.int64]


class Postings(NamedTuple):
    documents: NDArray[Any]
    """Each one's record, session, length and `is_tool`. Session 0 marks a record that is gone."""
    by_term: list[Integers]
