"""The calls to Windows that the standard library lacks. Import it only there."""

import ctypes
import os
import sys
from ctypes import wintypes

assert sys.platform == "win32"

import msvcrt  # noqa: E402

_GENERIC_READ = 0x8000_0000
_SHARE_READ_WRITE_AND_DELETE = 0x7
_OPEN_EXISTING = 3
_INVALID_HANDLE = wintypes.HANDLE(-1).value

_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel32.CreateFileW.restype = wintypes.HANDLE


def open_shared(path: str, flags: int) -> int:
    """Open a file for reading, and let others write, rename and delete it meanwhile. An `opener` for `open`."""
    if "\0" in path:
        raise ValueError("embedded null character")
    access = wintypes.DWORD(_GENERIC_READ)
    handle = _kernel32.CreateFileW(path, access, _SHARE_READ_WRITE_AND_DELETE, None, _OPEN_EXISTING, 0, None)
    if handle == _INVALID_HANDLE:
        error = ctypes.WinError(ctypes.get_last_error())
        error.filename = path
        raise error
    return msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)
