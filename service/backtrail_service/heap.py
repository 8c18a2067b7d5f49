"""Giving freed memory back to the system. glibc keeps what a burst of work has freed, unless it is asked."""

import ctypes
import sys

_M_ARENA_MAX = -8


def use_one_arena() -> None:
    """Call it before threads start. Trimming leaves the free end of each further arena in place."""
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def return_free_memory() -> None:
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
