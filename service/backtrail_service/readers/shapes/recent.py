"""A bounded memory for a line reader, whose state is saved with every batch."""

_MOST_ENTRIES = 64


def remember(entries: dict[str, str], key: str, value: str) -> None:
    """Add an entry, and drop the oldest if there are too many."""
    entries[key] = value
    if len(entries) > _MOST_ENTRIES:
        del entries[next(iter(entries))]
