"""Runs the daemon. `backtrail serve` and the clients start it this way."""

import argparse
import gc
import os
import signal
import sqlite3
import sys

from backtrail.shared_flags import add_serve_options
from backtrail_service.errors import ServiceError
from backtrail_service.runtime.heap import tune_heap
from backtrail_service.runtime.options import Options


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # until the daemon handles it, Ctrl-C ends the start quietly
    parser = argparse.ArgumentParser(prog="python -m backtrail_service")
    parser.add_argument("--on-demand", action="store_true", help="started by a client, which may replace it")
    add_serve_options(parser)
    options = Options(**vars(parser.parse_args()))
    # Read when numpy and grpc load. Neither BLAS threads nor fork handlers are of use here.
    os.environ.update(OPENBLAS_NUM_THREADS="1", GRPC_ENABLE_FORK_SUPPORT="0")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    tune_heap()
    gc.disable()  # until the daemon listens: it would only slow the imports down
    from backtrail_service.daemon import run

    status = 0
    try:
        run(options)
    except* (ServiceError, OSError, sqlite3.Error) as failures:  # a task group wraps what passes through it
        print(f"backtrail: {_first_error(failures)}", file=sys.stderr)
        status = 4
    sys.exit(status)


def _first_error(error: BaseException) -> BaseException:
    return _first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


if __name__ == "__main__":
    main()
