"""Character n-grams, and the cosine between texts' counts of them.

The grams of a text are its stretches of 2 and 3 UTF-16 units, in lower case and with each run of space as one.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_OWNER_BITS = 14  # a gram takes the other 49 of a positive int64
_IS_TRIPLE = 1 << 48

MOST_TEXTS = 1 << _OWNER_BITS


class GramCounts(NamedTuple):
    """An entry for each gram of each text, in order of gram."""

    grams: NDArray[np.int64]
    owners: NDArray[np.int64]
    """Indexes of texts."""
    counts: NDArray[np.intp]
    norms: Floats
    """By text. Infinite for one without grams, so that its cosines are 0."""


def count_grams(texts: Sequence[str]) -> GramCounts:
    """Count the grams of all the texts at once.

    A gram and its text's index are packed into one integer, so that a single sort counts them all.
    """
    assert len(texts) <= MOST_TEXTS
    encoded = [" ".join(text.lower().split()).encode("utf-16-le") for text in texts]
    units = np.frombuffer(b"".join(encoded), "<u2").astype(np.int64)
    owners = np.repeat(np.arange(len(texts)), [len(each) // 2 for each in encoded])
    pairs = units[:-1] << 16 | units[1:]
    triples = pairs[:-1] << 16 | units[2:] | _IS_TRIPLE
    keys = []
    for grams, reach in ((pairs, 1), (triples, 2)):
        first_owners = owners[:-reach]
        within_one_text = first_owners == owners[reach:]
        keys.append((grams << _OWNER_BITS | first_owners)[within_one_text])
    unique, counts = np.unique(np.concatenate(keys), return_counts=True)
    owners = unique & (MOST_TEXTS - 1)
    norms = np.sqrt(np.bincount(owners, weights=counts * counts, minlength=len(texts)))
    return GramCounts(
        grams=unique >> _OWNER_BITS, owners=owners, counts=counts, norms=np.where(norms > 0, norms, np.inf)
    )


def cosines(query: str, texts: Sequence[str]) -> Floats:
    """Return the cosine between the query and each text."""
    asked = count_grams([query])
    found = count_grams(texts)
    starts = np.searchsorted(found.grams, asked.grams, "left")
    ends = np.searchsorted(found.grams, asked.grams, "right")
    products = np.zeros(len(texts))
    for start, end, count in zip(starts.tolist(), ends.tolist(), asked.counts.tolist(), strict=True):
        if start < end:
            products[found.owners[start:end]] += count * found.counts[start:end]
    return cast(Floats, products / (found.norms * asked.norms[0]))
