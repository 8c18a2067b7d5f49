"""The JSON that commands print. Keys may be added; none is ever renamed or dropped."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from backtrail.outcomes import exit_code
from backtrail.version import __version__

if TYPE_CHECKING:
    from backtrail.v1.common_pb2 import Coverage, Record, Session, Source

Document = dict[str, Any]

TOOL = {"tool": "backtrail", "version": __version__}

# JSON escapes C0 controls only. These could also drive a terminal.
_RAW_CONTROLS = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def print_json(document: Document, one_line: bool = False) -> None:
    text = json.dumps(document, ensure_ascii=False, indent=None if one_line else 2)
    print(_RAW_CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text), flush=one_line)


def pick(message: object, names: str) -> Document:
    """Return the message's fields of these names, which spaces separate."""
    return {name: getattr(message, name) for name in names.split()}


def machine(message: Any) -> Document:
    """Return the machine that something came from. It is empty but on a hub."""
    return {"machine": message.machine} if message.machine else {}


def meaning(answer: Any) -> Document:
    """Return what the models did for a search. It is empty where none is installed or wanted."""
    use = answer.meaning
    return {"meaning": pick(use, "used vector_share problem")} if use.used or use.problem else {}


def sources(found: Iterable[Source]) -> list[Document]:
    return [pick(source, "name kind format path default_on agent") | machine(source) for source in found]


def covered(coverage: Coverage, brief: bool = False) -> Document:
    """Return the keys that say what an answer rests on. With `brief`, the sources are left out."""
    document: Document = {}
    if not brief:
        document["sources"] = sources(coverage.sources)
    document["coverage"] = {
        **pick(coverage, "files bad_lines cut_records skipped_count"),
        "skipped": [pick(each, "source path reason") | machine(each) for each in coverage.skipped],
        "warnings": list(coverage.warnings),
    }
    if coverage.source_count or coverage.quiet_count:
        quiet = [{"machine": each.machine, "since": each.since.ToJsonString()} for each in coverage.quiet]
        document["coverage"] |= {**pick(coverage, "source_count quiet_count"), "quiet": quiet}
    if coverage.HasField("unread"):
        unread = coverage.unread
        document["coverage"]["unread"] = {**pick(unread, "files size"), "newest": unread.newest.ToJsonString()}
    return document


def record(found: Record) -> Document:
    return {
        **pick(found, "source format kind agent session"),
        **machine(found),
        "timestamp": found.time,
        **pick(found, "role part line pointer text path"),
        "meta": dict(sorted(found.meta.items())),
        **outcome(found),
    }


def outcome(found: Record) -> Document:
    """Return how a tool call ended, and where a result's own output starts in its text."""
    return {"status": found.status, "exit_code": exit_code(found), "output_start": found.output_start}


def session(found: Session) -> Document:
    from datetime import datetime

    return {
        **pick(found, "source format kind session alias path size date messages invalid"),
        "mtime": datetime.fromtimestamp(found.mtime.seconds).isoformat(),
        **pick(found, "title agent native_id cwd branch model parent relation inherited archived resume"),
        **pick(found, "project_id project_name project_root"),
        **machine(found),
    }
