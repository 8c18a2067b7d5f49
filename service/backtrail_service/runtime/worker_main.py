"""The inside of a worker process; `workers.py` is the outside."""

import contextlib
import gc
import os
import pickle
import select
import signal
import struct
import sys

from backtrail_service.runtime.heap import return_free_memory, tune_heap

HEADER = struct.Struct("<BQ")
"""Precedes each answer: its kind, and the size of the pickle that follows."""
ITEM = 0
DONE = 1
FAILED = 2

_ORPHAN_CHECK_S = 0.25  # of processor time, so an idle worker is not woken
_SHRINK_AFTER_S = 10
_PIPE_BYTES = 1 << 20


def _end_when_orphaned(parent: int) -> None:
    """Exit when the daemon is gone.

    A busy worker does not see its stdin close. A signal reaches it even inside a regex, where a thread would not.
    Windows has no such signal; there the daemon's job ends it.
    """

    def exit_if_orphaned(*_: object) -> None:
        if os.getppid() != parent:
            os._exit(0)

    if sys.platform != "win32":
        signal.signal(signal.SIGVTALRM, exit_if_orphaned)
        signal.setitimer(signal.ITIMER_VIRTUAL, _ORPHAN_CHECK_S, _ORPHAN_CHECK_S)


def _widen_pipes() -> None:
    """Enlarge the pipes. At the usual 64 KiB, every large call or answer stops many times to be read."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):  # over the user's quota
            fcntl.fcntl(1, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
            fcntl.fcntl(0, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def _shrink_if_left_idle() -> None:
    """Wait for the next call, and give memory back if it is long in coming."""
    if sys.platform == "linux":
        readable, _, _ = select.select([sys.stdin], [], [], _SHRINK_AFTER_S)
        if not readable:
            gc.collect()
            return_free_memory()


def main() -> None:
    tune_heap()
    _widen_pipes()
    _end_when_orphaned(int(sys.argv[1]))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C on `serve` is the daemon's to handle
    gc.set_threshold(100_000)  # parsing makes millions of objects, and no cycles
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a stray print must not end up among the answers

    def send(kind: int, value: object) -> None:
        payload = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        try:
            answers.write(HEADER.pack(kind, len(payload)))
            answers.write(payload)
            answers.flush()
        except BrokenPipeError:
            os._exit(0)

    with contextlib.suppress(EOFError):
        while True:
            work, args, kwargs = pickle.load(sys.stdin.buffer)
            try:
                work(lambda item: send(ITEM, item), *args, **kwargs)
            except Exception as error:
                send(FAILED, error)
            else:
                send(DONE, None)
            _shrink_if_left_idle()


if __name__ == "__main__":
    main()
