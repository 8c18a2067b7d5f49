"""How near each session comes to a question: the cosine of its best two messages in a row."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrail_service.meaning.inference import Floats
from backtrail_service.ranking.postings import Integers
from backtrail_service.store.vectors.file import Vectors


class Near(NamedTuple):
    cosine: float
    record: int
    """The nearer of the two messages."""


def nearness(vectors: Vectors, messages: NDArray[Any], question: Floats) -> dict[int, Near]:
    """Return the nearness of each session that has a vector. `messages` are the selected documents, by record."""
    rows, sessions = _rows_by_session(vectors, messages)
    if not len(rows):
        return {}
    # einsum converts the bytes piece by piece, where `@` would copy them all as floats.
    cosines = (np.einsum("ij,j->i", vectors.rows, question) / vectors.lengths)[rows]

    # From here on, a message is its position in `rows`. Each is paired with the next, and a session's last with the
    # one before it.
    starts = np.flatnonzero(np.diff(sessions, prepend=0))
    ends = np.append(starts[1:], len(rows)) - 1
    partners = np.arange(1, len(rows) + 1)
    partners[ends] = np.maximum(ends - 1, starts)
    sums = cosines + cosines[partners]
    firsts = np.lexsort((-sums, sessions))[starts]
    seconds = partners[firsts]

    # The cosine with the sum of two unit vectors also takes the cosine between them.
    left = rows[firsts]
    right = rows[seconds]
    products = np.einsum("ij,ij->i", vectors.rows[left], vectors.rows[right], dtype=np.float32)
    between = products / (vectors.lengths[left] * vectors.lengths[right])
    of_pairs = sums[firsts] / np.sqrt(2 + 2 * between)

    nearer = vectors.records[np.where(cosines[firsts] >= cosines[seconds], left, right)]
    nearest = map(Near, of_pairs.tolist(), nearer.tolist())
    return dict(zip(sessions[starts].tolist(), nearest, strict=True))


def _rows_by_session(vectors: Vectors, messages: NDArray[Any]) -> tuple[Integers, Integers]:
    """Return the rows of the messages' vectors, session by session and in order, and the session of each."""
    _, places, rows = np.intersect1d(messages["record"], vectors.records, return_indices=True)
    sessions = messages["session"][places]
    order = np.argsort(sessions, kind="stable")
    return rows[order], sessions[order]
