"""The daemon's own log. It rotates, and holds no record text."""

import logging
import sqlite3
import sys
import traceback
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

from backtrail_service.errors import ServiceError

_FILE_BYTES = 1 << 20
_OLD_FILES = 3


class _DiscreetFormatter(logging.Formatter):
    def formatException(self, ei: Any) -> str:  # noqa: N802
        """Format a traceback, with the message only for errors that are known not to quote a record."""
        kind, error, trace = ei
        message = f": {error}" if isinstance(error, OSError | sqlite3.Error | ServiceError) else ""
        return f"{''.join(traceback.format_tb(trace))}{kind.__name__}{message}"


def start_logging(path: Path, to_stderr: bool) -> None:
    handlers: list[logging.Handler] = [
        RotatingFileHandler(path, maxBytes=_FILE_BYTES, backupCount=_OLD_FILES, encoding="utf-8", errors="replace")
    ]
    if to_stderr:
        handlers.append(logging.StreamHandler(sys.stderr))
    for handler in handlers:
        handler.setFormatter(_DiscreetFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=handlers)
    logging.getLogger("backtrail_service").setLevel(logging.INFO)
