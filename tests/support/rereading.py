"""Checks that hold for every agent's logs."""

from backtrail_service.readers.choice import choose_reader
from backtrail_service.readers.log import Log
from backtrail_service.sources.formats import format_by_suffix
from backtrail_service.sources.model import Source
from tests.support.one_agent import TOKEN

SECRET = TOKEN


def edits_in(path):
    """The edits that a reader of whole files finds in one."""
    log = _named_log(path)
    choose_reader(log)().read(log)
    return [edit for each in log.transcript().messages.values() for piece in each.pieces for edit in piece.changes]


def is_stored(home, text):
    """Whether any record or session has the text."""
    return any(text in str(each) for each in (*home.records(no_redact=True), *home.sessions().values()))


def _named_log(path):
    return Log(str(path), Source("named", "session", format_by_suffix(str(path)), str(path)))
