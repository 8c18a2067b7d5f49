"""The whole store as a JSON file, with a line for each memory. The same store gives the same bytes."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from backtrail_service.memory.db import rows
from backtrail_service.memory.db.schema import Connection
from backtrail_service.memory.errors import InvalidError
from backtrail_service.memory.model import History, Memory

OWN_FORMAT = "backtrail-memory/1"
DSH_LTM_FORMATS = ("dsh-ltm-export/1", "dsh-ltm-export/2")

# JSON escapes C0 controls only. These could also drive a terminal.
_RAW_CONTROLS = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")

FIXED_FIELDS = ("id", "scope", "created_at")
"""The same in every revision, so a record has them only at its top."""


class Export(NamedTuple):
    data: bytes
    format: str
    exported: int
    void_left_out: int = 0
    shortened: int = 0
    """Memories that lose their evidence or their history."""


def export(db: Connection, style: str) -> Export:
    """Return the memories of every scope, unmasked, in backtrail's format or in dsh-ltm's."""
    if style not in ("", "backtrail", "dsh-ltm"):
        raise InvalidError("an export is written as backtrail or as dsh-ltm")
    histories = list(rows.histories(db))
    if style == "dsh-ltm":
        return _dsh_ltm_export(histories)
    head = {"format": OWN_FORMAT, "last_id": rows.last_id(db)}
    data = _file(head, "memories", map(_own_record, histories))
    return Export(data, OWN_FORMAT, exported=len(histories))


def _dsh_ltm_export(histories: list[History]) -> Export:
    file_format = DSH_LTM_FORMATS[-1]
    kept = [history for history in histories if not history[-1].memory.void]
    records = (dsh_ltm_record(history[-1].memory) for history in kept)
    shortened = [history for history in kept if len(history) > 1 or history[-1].memory.evidence]
    return Export(
        data=_file({"format": file_format}, "records", records),
        format=file_format,
        exported=len(kept),
        void_left_out=len(histories) - len(kept),
        shortened=len(shortened),
    )


def dsh_ltm_record(memory: Memory) -> dict[str, object]:
    return {
        "id": memory.id,
        "text": memory.text,
        "tags": " ".join(memory.tags),
        "scope": memory.scope,
        "pinned": memory.pinned,
        "createdAt": memory.created_at,
        "updatedAt": memory.updated_at,
        "lastConfirmedAt": memory.confirmed_at,
        "revision": memory.revision,
    }


def _own_record(history: History) -> dict[str, object]:
    """Return the present revision, with those before it under `history`."""
    steps = [{**step.memory._asdict(), "operation": step.operation, "at": step.at} for step in history]
    *earlier, present = steps
    for step in earlier:
        for key in FIXED_FIELDS:
            del step[key]
    return {**present, "history": earlier}


def _file(head: Mapping[str, object], key: str, records: Iterable[Mapping[str, object]]) -> bytes:
    lines = ",".join("\n" + json.dumps(record, ensure_ascii=False) for record in records)
    unclosed_head = json.dumps(head).removesuffix("}")
    text = f'{unclosed_head}, "{key}": [{lines}\n]}}\n'
    return _RAW_CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode()
