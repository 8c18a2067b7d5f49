"""glibc's heap: freed memory is kept for reuse during a burst of work, and given back after it."""

import ctypes
import sys

# From malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8


def tune_heap() -> None:
    """Have malloc keep freed memory for reuse. Call it before threads start."""
    _call_glibc("mallopt", _M_ARENA_MAX, 1)  # trimming leaves the free end of each further arena in place
    # Or each page of records and each batch is mapped, faulted in and unmapped anew.
    _call_glibc("mallopt", _M_MMAP_THRESHOLD, 16 << 20)
    _call_glibc("mallopt", _M_TRIM_THRESHOLD, 32 << 20)


def return_free_memory() -> None:
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
