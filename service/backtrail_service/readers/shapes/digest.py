"""Keys for what a log gives no id."""

import xxhash


def digest(*texts: str) -> str:
    return xxhash.xxh3_64_hexdigest("\0".join(texts).encode(errors="replace"))
