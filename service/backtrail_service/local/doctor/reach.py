"""Looking for stored sessions that a caller's scopes do not reach."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping

from backtrail_service.ingest.inheriting import homes_of, roots_in_projects
from backtrail_service.local.doctor.check import Check, counted
from backtrail_service.sources.resolve import Resolved
from backtrail_service.store.store import Store

_MOST_PLACES = 10


def check_reach(store: Store, resolved: Resolved, session_counts: Mapping[int, int]) -> Iterator[Check]:
    """Yield a warning for each home or source whose sessions are stored, but found by no search of this caller."""
    reached = {store.number_of(source) for source in (*resolved.sources, *resolved.inherited)}
    follows_cwd = roots_in_projects()
    unreached = [each for each in store.sources.values() if each.id not in reached and each.id in session_counts]
    homes = homes_of(unreached)
    in_homes: Counter[str] = Counter()
    elsewhere: Counter[str] = Counter()
    for source in unreached:
        if source.transient or source.as_source("").kind != "session":
            continue
        if source.root in follows_cwd and os.path.isdir(os.path.dirname(source.path)):
            continue  # a call from its own project finds it
        if homes[source.id]:
            in_homes[homes[source.id]] += session_counts[source.id]
        else:
            elsewhere[source.path] += session_counts[source.id]

    config = resolved.config.path
    steps = {
        home: f'add "homes": [{json.dumps(home, ensure_ascii=False)}] to {config}' for home in in_homes
    } | dict.fromkeys(elsewhere, "set again the variable or the config's source that named this place")
    largest_first = (in_homes + elsewhere).most_common()
    for place, count in largest_first[:_MOST_PLACES]:
        saw = f"{counted(count, 'stored session')} that no search reaches; {steps[place]}"
        yield Check("reach", "warning", place, saw)
    if rest := largest_first[_MOST_PLACES:]:
        saw = f"{counted(sum(count for _, count in rest), 'stored session')} that no search reaches"
        yield Check("reach", "warning", counted(len(rest), "more place"), saw)
