"""Checks that hold for every agent's logs."""

import shutil
from pathlib import Path

from backtrail_service.readers.choice import choose_reader
from backtrail_service.readers.log import Log
from backtrail_service.sources.formats import format_by_suffix
from backtrail_service.sources.model import Source

SECRET = "planted-sign-in-4417"


def agent_by_shape(path):
    """The agent whose reader takes a file that is named by its path, when all readers are asked."""
    return choose_reader(_named_log(path)).agent


def edits_in(path):
    """The edits that a reader of whole files finds in one."""
    log = _named_log(path)
    choose_reader(log)().read(log)
    return [edit for each in log.transcript().messages.values() for piece in each.pieces for edit in piece.changes]


def write_in_halves(home, name, rows, wrap=None):
    """Have a log read when half written and when whole, and check that a copy, read all at once, agrees.

    `wrap` makes a document of the rows. Without it they are JSONL.
    """

    def write(some):
        return home.write(name, wrap(some)) if wrap else home.jsonl(name, some)

    middle = len(rows) // 2
    path = write(rows[:middle])
    home.records()
    if wrap:
        write(rows)
    else:
        home.append(name, rows[middle:])
    top = Path(name).parts[0]
    shutil.copytree(home.path / top, home.path / "copy" / top)
    assert _all_facts(home) == _all_facts(home, paths=str(home.path / "copy" / name))
    return path


def is_stored(home, text):
    """Whether any record or session has the text."""
    return any(text in str(each) for each in (*home.records(no_redact=True), *home.sessions().values()))


def _named_log(path):
    return Log(str(path), Source("named", "session", format_by_suffix(str(path)), str(path)))


def _all_facts(home, **options):
    records = [(each.role, each.part, each.text, each.status, each.ends_turn) for each in home.records(**options)]
    return records, home.tokens(**options)
