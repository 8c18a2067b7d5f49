"""A page of a regex search, in a worker process that can be killed."""

import signal
from collections.abc import Callable
from contextlib import closing

from backtrail_service.query.paging import Page, PageRequest, find_page
from backtrail_service.store.schema import open_for_reading, snapshot
from backtrail_service.store.signatures import Candidates

_GRACE_S = 2


def find_regex_page(
    emit: Callable[[Page], None], path: str, request: PageRequest, candidates: Candidates, seconds: float
) -> None:
    # The daemon kills this process at the deadline. The alarm does it if the daemon has died.
    signal.setitimer(signal.ITIMER_REAL, seconds + _GRACE_S)
    try:
        with closing(open_for_reading(path)) as db, snapshot(db):
            page = find_page(db, request, candidates, lambda: False)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    emit(page)
