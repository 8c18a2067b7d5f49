"""Reading a folder that has a file for each event."""

import os
import re

from backtrail_service.readers.log import LARGEST_DOCUMENT, Log
from backtrail_service.readers.values import Row, unwrap
from backtrail_service.sources.opening import open_source

_INDEX = re.compile(r"(?:event-)?(\d{1,12})(?:-|\.json$)")
_NOT_EVENTS = ("base_state.json", "meta.json")


def events_in(log: Log, folder: str) -> list[Row]:
    """Return the events in a folder beside the log, by their numbers if they have any, else by their times."""
    numbered = []
    for name in log.names_beside(folder):
        if name.endswith(".json") and name not in _NOT_EVENTS and (event := _event(log, folder, name)):
            index = _INDEX.match(name)
            numbered.append((int(index[1]) if index else 0, str(event.get("timestamp")), name, event))
    return [event for *_, event in sorted(numbered)]


def _event(log: Log, folder: str, name: str) -> Row:
    """Return one event. It is written once, so only a file that is not yet whole is watched, and not thousands."""
    path = os.path.join(log.folder, folder, name)
    if not os.path.isfile(path) or os.path.getsize(path) > LARGEST_DOCUMENT:
        log.invalid += 1
        return {}
    with open_source(path) as file:
        event = unwrap(file.read())
    if not isinstance(event, dict):
        event = log.json_beside(folder, name)
    return event if isinstance(event, dict) else {}
