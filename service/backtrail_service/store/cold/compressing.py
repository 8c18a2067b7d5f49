"""Training a dictionary, and compressing blocks with it. Both run in a worker."""

import os
import secrets
import sys
from collections.abc import Callable
from typing import NamedTuple

import zstandard

from backtrail_service.store.blocks import StoredBlock, decompress
from backtrail_service.store.cold.dictionaries import Dictionary

_DICTIONARY_BYTES = 2 << 20
_LONGEST_SAMPLE = 128 << 10
_RESERVED_IDS = 1 << 15  # zstd keeps these, and those from 2^31 on
# About level 8. Long matches are as small here as short ones, and decompress faster.
_THOROUGH = zstandard.ZstdCompressionParameters(
    strategy=zstandard.STRATEGY_LAZY2,
    window_log=22,
    hash_log=20,
    chain_log=20,
    search_log=4,
    min_match=7,
    write_checksum=True,
    write_dict_id=True,
)


class Trained(NamedTuple):
    id: int
    data: bytes
    """Compressed, with a checksum."""


def train(emit: Callable[[Trained], None], samples: list[bytes], niceness: int) -> None:
    """Make a dictionary from compressed blocks. It holds stretches of their text, word for word."""
    _lower_priority(niceness)
    dictionary_id = _RESERVED_IDS + secrets.randbelow((1 << 31) - _RESERVED_IDS)
    dictionary = zstandard.train_dictionary(
        _DICTIONARY_BYTES,
        [decompress(data)[:_LONGEST_SAMPLE] for data in samples],
        dict_id=dictionary_id,
        # With the length of a stretch (k) and of a gram (d) given, zstd trains once, and does not search for them.
        k=2000,
        d=8,
        f=23,  # the bits of a gram's hash; the usual 20 are too few for so many samples
        steps=1,
        split_point=1.0,
        level=6,
    )
    compressor = zstandard.ZstdCompressor(level=9, write_checksum=True)
    emit(Trained(dictionary_id, compressor.compress(dictionary.as_bytes())))


def recompress(
    emit: Callable[[dict[int, bytes]], None], dictionary_bytes: bytes, blocks: dict[int, bytes], niceness: int
) -> None:
    """Compress blocks again, with a dictionary. Each is read back, since it will replace the last copy of its text."""
    _lower_priority(niceness)
    dictionary = Dictionary(dictionary_bytes)
    dictionary.precompute_compress(compression_params=_THOROUGH)
    compressor = zstandard.ZstdCompressor(dict_data=dictionary, compression_params=_THOROUGH)
    cold = {}
    for block, data in blocks.items():
        text = decompress(data)
        cold[block] = compressor.compress(text)
        if StoredBlock(cold[block], dictionary).text() != text:
            raise zstandard.ZstdError(f"block {block} does not read back as it was written")
    emit(cold)


def _lower_priority(niceness: int) -> None:
    if sys.platform != "win32":
        os.nice(max(niceness - os.nice(0), 0))  # only root could raise it
