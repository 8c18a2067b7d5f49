"""A JSON file: an array of messages, one session with its `messages`, or sessions by id."""

from collections.abc import Iterator

from backtrail_service.readers.base import DocumentReader
from backtrail_service.readers.generic import objects
from backtrail_service.readers.log import Log
from backtrail_service.readers.values import as_name, as_rows, as_text, first


class JsonReader(DocumentReader):
    global_ids = False

    @classmethod
    def claims(cls, log: Log) -> bool:
        return True

    def read(self, log: Log) -> None:
        for group, (name, title, items) in enumerate(_groups(log.json, log.stem)):
            for position, item in enumerate(items, 1):
                if not isinstance(item, dict):
                    log.transcript(name).invalid += 1
                    continue
                row = objects.lower_keys(item)
                session = as_name(first(row, *objects.SESSION_FIELDS)) or name
                key = str(position) if session == name else f"{group}.{position}"
                out = log.transcript(session)
                out.session.title = out.session.title or title
                objects.add(objects.to_message(row, key, position), row, out)


def _groups(document: object, default_name: str) -> Iterator[tuple[str, str, list[object]]]:
    """The id, title and messages of each session."""
    if isinstance(document, list):
        if document and all(isinstance(item, dict) and "messages" in item for item in document):
            for number, item in enumerate(document, 1):
                yield from _groups(item, f"{default_name}-{number}")
        else:
            yield default_name, "", document
    elif isinstance(document, dict):
        row = objects.lower_keys(document)
        others = (value for key, value in row.items() if key != "messages")
        if isinstance(row.get("messages"), list) and not any(map(_holds_messages, others)):
            name = as_name(first(row, *objects.SESSION_FIELDS, "id")) or default_name
            yield name, as_text(first(row, *objects.TITLE_FIELDS)), row["messages"]
        elif objects.role_of(row) and first(row, *objects.TEXT_FIELDS):
            yield default_name, "", [document]
        else:
            for name, value in document.items():
                if isinstance(value, dict) and "messages" in value:
                    yield from _groups(value, name)
                elif isinstance(value, dict) or as_rows(value):
                    yield name, "", value if isinstance(value, list) else [value]


def _holds_messages(value: object) -> bool:
    return any("role" in row for row in as_rows(value))
