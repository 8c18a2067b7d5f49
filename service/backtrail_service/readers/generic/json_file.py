"""A JSON file: an array of messages, one session with its `messages`, or sessions by id."""

from collections.abc import Iterator
from typing import NamedTuple

from backtrail_service.readers.base import DocumentReader
from backtrail_service.readers.generic import objects
from backtrail_service.readers.log import Log
from backtrail_service.readers.values import Row, as_name, as_rows, as_text, first


class _Group(NamedTuple):
    """Messages that the file keeps together. They are one session, unless a message names another."""

    name: str
    items: list[object]
    title: str = ""


class JsonReader(DocumentReader):
    version = 2
    global_ids = False

    @classmethod
    def claims(cls, log: Log) -> bool:
        return True

    def read(self, log: Log) -> None:
        for group_number, group in enumerate(_groups(log.json, log.stem)):
            for position, item in enumerate(group.items, 1):
                if not isinstance(item, dict):
                    log.transcript(group.name).invalid += 1
                    continue
                row = objects.lower_keys(item)
                session = as_name(first(row, *objects.SESSION_FIELDS)) or group.name
                key = str(position) if session == group.name else f"{group_number}.{position}"
                out = log.transcript(session)
                out.session.title = out.session.title or group.title
                objects.add(objects.to_message(row, key, position), row, out)


def _groups(document: object, default_name: str) -> Iterator[_Group]:
    if isinstance(document, list):
        yield from _groups_in_list(document, default_name)
    elif isinstance(document, dict):
        yield from _groups_in_object(document, default_name)


def _groups_in_list(items: list[object], default_name: str) -> Iterator[_Group]:
    """Yield the groups of a list of sessions, or a list of messages as one."""
    if items and all(isinstance(item, dict) and "messages" in item for item in items):
        for number, item in enumerate(items, 1):
            yield from _groups(item, f"{default_name}-{number}")
    else:
        yield _Group(default_name, items)


def _groups_in_object(document: Row, default_name: str) -> Iterator[_Group]:
    """Yield the groups of an object that is one session, one message, or sessions by id."""
    row = objects.lower_keys(document)
    others = (value for key, value in row.items() if key != "messages")
    if isinstance(row.get("messages"), list) and not any(map(_holds_messages, others)):
        name = as_name(first(row, *objects.SESSION_FIELDS, "id")) or default_name
        yield _Group(name, row["messages"], title=as_text(first(row, *objects.TITLE_FIELDS)))
    elif objects.role_of(row) and first(row, *objects.TEXT_FIELDS):
        yield _Group(default_name, [document])
    else:
        for name, value in document.items():
            if isinstance(value, dict) and "messages" in value:
                yield from _groups(value, name)
            elif isinstance(value, dict):
                yield _Group(name, [value])
            elif as_rows(value):
                yield _Group(name, value)


def _holds_messages(value: object) -> bool:
    return any("role" in row for row in as_rows(value))
