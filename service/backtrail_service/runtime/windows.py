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
_EXTENDED_LIMIT_INFORMATION = 9
_KILL_ON_JOB_CLOSE = 0x2000

_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel32.CreateFileW.restype = wintypes.HANDLE
_kernel32.CreateJobObjectW.restype = wintypes.HANDLE
_kernel32.GetCurrentProcess.restype = wintypes.HANDLE


class _BasicLimits(ctypes.Structure):
    """JOBOBJECT_BASIC_LIMIT_INFORMATION."""

    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set_sizes", ctypes.c_size_t * 2),
        ("most_processes", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("priority_classes", wintypes.DWORD * 2),
    )


class _ExtendedLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

    _fields_ = (("basic", _BasicLimits), ("io_counters", ctypes.c_uint64 * 6), ("memory_sizes", ctypes.c_size_t * 4))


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


def join_new_job() -> None:
    """Put this process, and all that it starts, into a job. Windows ends them when this process ends in any way."""
    job = wintypes.HANDLE(_kernel32.CreateJobObjectW(None, None))  # left open: its closing is what ends them
    _check(job.value)
    limits = _ExtendedLimits(basic=_BasicLimits(flags=_KILL_ON_JOB_CLOSE))
    size = ctypes.sizeof(limits)
    _check(_kernel32.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), size))
    _check(_kernel32.AssignProcessToJobObject(job, wintypes.HANDLE(_kernel32.GetCurrentProcess())))


def _check(result: int | None) -> None:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
