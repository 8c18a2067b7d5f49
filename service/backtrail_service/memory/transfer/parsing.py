"""The memories in a file to import: one of three JSON formats, or one of three databases."""

import json
import sqlite3
import tempfile
from collections.abc import Callable, Iterable
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from backtrail_service.memory import model
from backtrail_service.memory.db.schema import APPLICATION_ID, Connection
from backtrail_service.memory.errors import InvalidError
from backtrail_service.memory.evidence import well_formed
from backtrail_service.memory.model import History, Memory, Revision
from backtrail_service.memory.transfer.exporting import DSH_LTM_FORMATS, FIXED_FIELDS, OWN_FORMAT
from backtrail_service.store.write.packing import storable

Value = TypeVar("Value")
Fields = dict[str, Any]

LARGEST_FILE = 256 << 20

_SQLITE_HEADER = b"SQLite format 3\0"
_LAST_INSTANT = 253_402_300_799_999  # protobuf's timestamps end with the year 9999
_TYPE_NAMES = {str: "a string", int: "a whole number", bool: "true or false", list: "a list"}
_DSH_MEMORY_COLUMNS = {"id", "text", "tags", "pinned", "created_at", "updated_at"}


class Parsed(NamedTuple):
    format: str
    histories: list[History]
    last_id: int = 0


def parse_file(data: bytes, wal: bytes = b"") -> Parsed:
    """Return the memories of a file. `wal` is the write-ahead log of a database that is in use."""
    return _parse_database(data, wal) if data.startswith(_SQLITE_HEADER) else _parse_json(data)


def _parse_json(data: bytes) -> Parsed:
    try:
        document = json.loads(data)
    except json.JSONDecodeError as error:
        raise InvalidError(f"the file is neither a SQLite database nor JSON: {error}") from None
    except (ValueError, RecursionError):
        raise InvalidError("the file is neither a SQLite database nor JSON in UTF-8") from None
    name = document.get("format") if isinstance(document, dict) else None
    if name == OWN_FORMAT:
        histories = _parse_records(_field(document, "memories", list), _own_history)
        return Parsed(name, histories, _bounded(document, "last_id", model.LARGEST_NUMBER))
    if name in DSH_LTM_FORMATS:
        implied = {"revision": 1} if name == DSH_LTM_FORMATS[0] else {}
        records = _field(document, "records", list)
        return Parsed(name, _parse_records(records, lambda record: _dsh_history(implied | record)))
    raise InvalidError(f'the file\'s "format" is none of {", ".join((OWN_FORMAT, *DSH_LTM_FORMATS))}')


def _parse_database(data: bytes, wal: bytes) -> Parsed:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "copy.db").write_bytes(data)
        Path(folder, "copy.db-wal").write_bytes(wal)
        try:
            with closing(sqlite3.connect(Path(folder, "copy.db"))) as db:
                db.execute("PRAGMA trusted_schema = OFF")
                name = _database_format(db)
                db.row_factory = sqlite3.Row
                found = [dict(row) for row in db.execute("SELECT * FROM memories ORDER BY id")]
        except sqlite3.Error as error:  # its message can quote a row
            cause = getattr(error, "sqlite_errorname", "text that is not UTF-8")
            raise InvalidError(f"the database cannot be read ({cause})") from None
    implied: Fields = {} if name == "ltm.db/2" else {"revision": 1, "scope": model.GLOBAL}
    return Parsed(name, _parse_records(found, lambda row: _dsh_history(_as_exported(implied | row))))


def _database_format(db: Connection) -> str:
    if db.execute("PRAGMA application_id").fetchone() == (APPLICATION_ID,):
        raise InvalidError("this is backtrail's own database; import what `backtrail memory export` makes of it")
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    columns = {name for (name,) in db.execute("SELECT name FROM pragma_table_info('memories')")}
    version = "2" if "revision" in columns else "1"
    if "meta" in tables:
        stated = db.execute("SELECT value FROM meta WHERE key = 'schema_version'").fetchone()
        if stated:
            version = str(stated[0])
    if version not in ("1", "2"):
        raise InvalidError("the database is from a newer dsh-ltm: only its schemas 1 and 2 are known")
    if "memories" not in tables or not columns >= _DSH_MEMORY_COLUMNS:
        raise InvalidError("the database is neither dsh-ltm's nor dsh-memory's")
    return f"ltm.db/{version}" if "scope" in columns else "dsh-memory"


def _as_exported(row: Fields) -> Fields:
    """Return a database's row with the fields that dsh-ltm's export gives it."""
    return row | {
        "pinned": {0: False, 1: True}.get(row["pinned"]),
        "createdAt": row["created_at"],
        "updatedAt": row["updated_at"],
        "lastConfirmedAt": row.get("last_confirmed_at", row["updated_at"]),
    }


def _parse_records(records: Iterable[object], parse: Callable[[Fields], History]) -> list[History]:
    histories = []
    for number, record in enumerate(records, 1):
        try:
            histories.append(parse(_fields(record)))
        except InvalidError as error:
            raise InvalidError(f"record {number}: {error}; nothing was imported") from None
    return histories


def _dsh_history(record: Fields) -> History:
    """Return a history of one revision: dsh-ltm keeps no earlier ones."""
    created = _instant(record, "createdAt")
    updated = _instant(record, "updatedAt")
    confirmed = _instant(record, "lastConfirmedAt")
    own_fields = {
        "tags": _field(record, "tags", str).split(),
        "evidence": [],
        "summary": False,
        "void": False,
        "merged_into": 0,
        "created_at": created,
        "updated_at": updated,
        "confirmed_at": confirmed,
        "operation": "import",
        "at": max(updated, confirmed),
    }
    return [_revision(record | own_fields)]


def _own_history(record: Fields) -> History:
    present = _revision(record)
    fixed = {key: record[key] for key in FIXED_FIELDS}
    history = [_revision(_fields(step) | fixed) for step in _field(record, "history", list)]
    history.append(present)
    if any(before.memory.revision >= after.memory.revision for before, after in pairwise(history)):
        raise InvalidError("the revisions of its history must rise")
    return history


def _revision(record: Fields) -> Revision:
    summary = _field(record, "summary", bool)
    scope = _field(record, "scope", str)
    text = _field(record, "text", str)
    model.checked_text(text, model.LONGEST_TEXT)
    if len(scope) > model.LONGEST_NAME:
        raise InvalidError(f'"scope" has more than {model.LONGEST_NAME:,} characters')
    if _field(record, "operation", str) not in model.OPERATIONS:
        raise InvalidError(f'"operation" must be one of {", ".join(model.OPERATIONS)}')
    memory = Memory(
        id=model.checked_number(_field(record, "id", int), '"id"'),
        revision=model.checked_number(_field(record, "revision", int), '"revision"'),
        scope=storable(scope, None),
        text=storable(text, None),
        tags=model.checked_tags(_strings(record, "tags")),
        evidence=model.checked_evidence((str(well_formed(each)) for each in _strings(record, "evidence")), summary),
        pinned=_field(record, "pinned", bool),
        summary=summary,
        void=_field(record, "void", bool),
        merged_into=_bounded(record, "merged_into", model.LARGEST_NUMBER),
        created_at=_instant(record, "created_at"),
        updated_at=_instant(record, "updated_at"),
        confirmed_at=_instant(record, "confirmed_at"),
    )
    return Revision(record["operation"], _instant(record, "at"), memory)


def _fields(record: object) -> Fields:
    if not isinstance(record, dict):
        raise InvalidError("it must be an object")
    return record


def _field(record: Fields, key: str, expected: type[Value]) -> Value:
    value = record.get(key)
    if isinstance(value, float) and value.is_integer():  # JSON has one kind of number
        value = int(value)
    if type(value) is not expected:
        raise InvalidError(f'"{key}" must be {_TYPE_NAMES[expected]}')
    return value


def _strings(record: Fields, key: str) -> list[str]:
    items = _field(record, key, list)
    if not all(isinstance(item, str) for item in items):
        raise InvalidError(f'"{key}" must be a list of strings')
    return [storable(item, None) for item in items]


def _bounded(record: Fields, key: str, most: int) -> int:
    number = _field(record, key, int)
    if not 0 <= number <= most:
        raise InvalidError(f'"{key}" must be from 0 to {most}')
    return number


def _instant(record: Fields, key: str) -> int:
    return _bounded(record, key, _LAST_INSTANT)
