"""How much of a text each stored session holds."""

from collections.abc import Sequence

from backtrail_service.ranking.overlap import History
from backtrail_service.results import Overlap, RecordId
from backtrail_service.store.ranked.documents import selected
from backtrail_service.store.ranked.postings import PostingsFile
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import Selection


def overlaps(
    db: Connection, file: PostingsFile, selection: Selection, terms: Sequence[str], limit: int
) -> list[Overlap]:
    """Return the overlap of each session's least likely window, the least likely first."""
    postings = file.look_up(db, terms)
    is_conversation = ~postings.documents["is_tool"]
    history = History(postings, selected(db, selection, postings.documents) & is_conversation)
    found = []
    for window in history.best_windows(limit):
        row = db.execute("SELECT session, key, piece FROM records WHERE id = ?", (history.best_record(window),))
        found += [history.overlap(window, RecordId(*columns)) for columns in row]
    return found
