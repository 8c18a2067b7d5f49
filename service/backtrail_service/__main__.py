"""Runs the daemon, or with `hub` a hub. `backtrail serve`, `backtrail hub serve` and the clients start them so."""

import argparse
import gc
import os
import signal
import sqlite3
import sys

from backtrail.shared_flags import add_hub_options, add_serve_options
from backtrail_service.errors import ServiceError
from backtrail_service.runtime.heap import tune_heap
from backtrail_service.runtime.options import HubOptions, Options


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # until the daemon handles it, Ctrl-C ends the start quietly
    options = _options(sys.argv[1:])
    # Read when numpy and grpc load. Neither BLAS threads nor fork handlers are of use here.
    os.environ.update(OPENBLAS_NUM_THREADS="1", GRPC_ENABLE_FORK_SUPPORT="0")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    tune_heap()
    gc.disable()  # until the daemon listens: it would only slow the imports down
    status = 0
    try:
        _run(options)
    except* (ServiceError, OSError, sqlite3.Error) as failures:  # a task group wraps what passes through it
        print(f"backtrail: {_first_error(failures)}", file=sys.stderr)
        status = 4
    sys.exit(status)


def _options(argv: list[str]) -> Options | HubOptions:
    parser = argparse.ArgumentParser(prog="python -m backtrail_service")
    if argv[:1] == ["hub"]:
        add_hub_options(parser, must_listen=False)
        return HubOptions(**vars(parser.parse_args(argv[1:])))
    parser.add_argument("--on-demand", action="store_true", help="started by a client, which may replace it")
    parser.add_argument("--background", action="store_true", help="nobody reads its stderr")
    add_serve_options(parser)
    return Options(**vars(parser.parse_args(argv)))


def _run(options: Options | HubOptions) -> None:
    if isinstance(options, HubOptions):
        from backtrail_service import hub_daemon

        hub_daemon.run(options)
    else:
        from backtrail_service import daemon

        daemon.run(options)


def _first_error(error: BaseException) -> BaseException:
    return _first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


if __name__ == "__main__":
    main()
