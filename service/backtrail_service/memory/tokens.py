"""Counting tokens with a local file of the `tokenizers` library, which is an optional extra."""

import os
from collections.abc import Callable
from functools import lru_cache

from backtrail_service.errors import PreconditionError
from backtrail_service.memory.errors import InvalidError
from backtrail_service.sources.stamps import Stamp, stamp_of

CountTokens = Callable[[str], int]


def token_counter(path: str) -> CountTokens:
    """Return a function that counts tokens. The tokenizer is cached until its file changes."""
    if not os.path.isfile(path):
        raise InvalidError(f"the tokenizer {path} is not a file")
    return _load(path, stamp_of(os.stat(path)))


@lru_cache(maxsize=2)
def _load(path: str, _: Stamp) -> CountTokens:
    try:
        from tokenizers import Tokenizer
    except ImportError:
        raise PreconditionError("counting tokens needs the extra `backtrail[tokenizer]`", "NO_TOKENIZERS") from None
    try:
        tokenizer = Tokenizer.from_file(path)
        # A file can ask for either, and each would falsify the count.
        tokenizer.truncation = None
        tokenizer.padding = None
        compiled = tokenizer.compile()
    except (ValueError, OSError):  # the library's message can quote the file
        raise InvalidError(f"{path} is not a tokenizer.json that the tokenizers library can read") from None

    def count(text: str) -> int:
        try:
            return len(compiled.encode(text, add_special_tokens=False).ids)
        except ValueError:
            raise InvalidError(f"the tokenizer {path} cannot encode these memories") from None

    return count
