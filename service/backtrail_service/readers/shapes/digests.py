"""Keys and fingerprints for logs that give their messages and sessions no lasting ids or versions."""

from collections import Counter
from collections.abc import Iterable

import xxhash

from backtrail_service.records import Part, Piece


def digest(*values: object) -> str:
    """Return a 64-bit hash of the values, in hex."""
    text = "\0".join(value if isinstance(value, str) else repr(value) for value in values)
    return xxhash.xxh3_64_hexdigest(text.encode(errors="surrogatepass"))


def content_digest(role: str, pieces: Iterable[Piece]) -> str:
    """Return a hash of what a message says, without reasoning, which one copy keeps and another drops."""
    return digest(role, [(piece.text.strip(), piece.call_id) for piece in pieces if piece.part is not Part.REASONING])


class Occurrences:
    """Keeps apart messages that look alike, by numbering them."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def key(self, likeness: str) -> str:
        """Return `likeness` with the number of times that it has now been seen."""
        self._counts[likeness] += 1
        return f"{likeness} {self._counts[likeness]}"
