"""The clashes that sessions have had of late."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from backtrail_service.index import Filter
from backtrail_service.results import Clash
from backtrail_service.views import View

_MOST_A_SESSION = 20


async def recent_clashes(view: View, sessions: Collection[int], since: int) -> dict[int, list[Clash]]:
    """Return each session's clashes in which it made the later edit: the latest for each file and other session."""
    earliest_first = await view.index.clashes(sessions)
    latest = {(each.later.session, each.earlier.session, each.path): each for each in earliest_first}
    edits = {edit for each in latest.values() for edit in (each.later, each.earlier)}
    records = await view.index.fetch(Filter(view.filter.sources, inherited=True), edits, view.masker)
    clashes: dict[int, list[Clash]] = defaultdict(list)
    for each in latest.values():
        later = records.get(each.later)
        earlier = records.get(each.earlier)
        if later and earlier and later.time.instant >= since and earlier.source in view.filter.sources:
            clash = Clash(view.masker.mask(each.path), replace(earlier, text="", meta={}))
            clashes[each.later.session].append(clash)
    return {session: its_clashes[-_MOST_A_SESSION:] for session, its_clashes in clashes.items()}
