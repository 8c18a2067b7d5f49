"""`sessions.json` at the top of a JSONL source, which gives sessions other names."""

from backtrail_service.readers.base import DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.values import as_name, as_row, as_rows, as_text, first
from backtrail_service.records import Label
from backtrail_service.sources.formats import ALIAS_INDEX


class AliasReader(DocumentReader):
    files = (ALIAS_INDEX,)
    is_index = True

    @classmethod
    def claims(cls, log: Log) -> bool:
        return True

    def read(self, log: Log) -> None:
        listed = [(as_name(first(entry, "key", "name")), entry) for entry in as_rows(log.json)]
        for alias, target in [*as_row(log.json).items(), *listed]:
            entry = as_row(target)
            session = as_name(first(entry, "sessionId", "session_id", "id") or target)
            if session:
                title = as_text(first(entry, "displayName", "subject"))
                log.labels.append(Label(session, title=title, alias=alias))
