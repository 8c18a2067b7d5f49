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
_FIXED_FIELDS = ("id", "scope", "created_at")


class Export(NamedTuple):
    data: bytes
    format: str
    exported: int
    void_left_out: int = 0
    shortened: int = 0
    """Memories that lose their evidence or their history."""


def export(db: Connection, style: str) -> Export:
    if style not in ("", "backtrail", "dsh-ltm"):
        raise InvalidError("an export is written as backtrail or as dsh-ltm")
    histories = list(rows.histories(db))
    if style != "dsh-ltm":
        head = {"format": OWN_FORMAT, "last_id": rows.last_id(db)}
        return Export(_file(head, "memories", map(_own_record, histories)), OWN_FORMAT, len(histories))
    kept = [history for history in histories if not history[-1].memory.void]
    data = _file({"format": DSH_LTM_FORMATS[-1]}, "records", (dsh_ltm_record(each[-1].memory) for each in kept))
    shortened = sum(len(history) > 1 or bool(history[-1].memory.evidence) for history in kept)
    return Export(data, DSH_LTM_FORMATS[-1], len(kept), len(histories) - len(kept), shortened)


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
    """The present revision at the top, and those before it under `history`."""
    *earlier, present = ({**step.memory._asdict(), "operation": step.operation, "at": step.at} for step in history)
    return {**present, "history": [{key: step[key] for key in step if key not in _FIXED_FIELDS} for step in earlier]}


def _file(head: Mapping[str, object], key: str, records: Iterable[Mapping[str, object]]) -> bytes:
    lines = ",".join("\n" + json.dumps(record, ensure_ascii=False) for record in records)
    text = f'{json.dumps(head).removesuffix("}")}, "{key}": [{lines}\n]}}\n'
    return _RAW_CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode()
