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
ITEM, DONE, FAILED = range(3)

_ORPHAN_CHECK_S = 0.25  # of processor time, so an idle worker is not woken
_SHRINK_AFTER_S = 10
_PIPE_BYTES = 1 << 20


def _end_when_orphaned(parent: int) -> None:
    """A busy worker does not see its stdin close. A signal reaches it even inside a regex, where a thread would not."""
    if sys.platform != "win32":
        signal.signal(signal.SIGVTALRM, lambda *_: os.getppid() == parent or os._exit(0))
        signal.setitimer(signal.ITIMER_VIRTUAL, _ORPHAN_CHECK_S, _ORPHAN_CHECK_S)


def _widen_pipe() -> None:
    """At the usual 64 KiB, every large answer stops many times for the daemon to read."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):  # over the user's quota
            fcntl.fcntl(1, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def _shrink_if_left_idle() -> None:
    if sys.platform == "linux" and not select.select([sys.stdin], [], [], _SHRINK_AFTER_S)[0]:
        gc.collect()
        return_free_memory()


def main() -> None:
    tune_heap()
    _widen_pipe()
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
