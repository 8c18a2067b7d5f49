"""Writing a deleted log anew. Nowhere else does the daemon write among an agent's files."""

import asyncio
import json
import os
from collections import deque
from collections.abc import Iterable
from contextlib import aclosing, suppress
from pathlib import Path
from typing import NamedTuple

from backtrail_service.errors import PreconditionError
from backtrail_service.index import Filter
from backtrail_service.local.resuming.rows import WRITERS, Turn
from backtrail_service.readers.shapes.rebuilt import MARK
from backtrail_service.readers.values import Row
from backtrail_service.records import Part, Record, Session
from backtrail_service.redaction.masking import masker
from backtrail_service.sources.opening import open_source
from backtrail_service.views import View

_MOST_BYTES = 400_000
"""Of text: about 100,000 tokens. An agent cannot resume what does not fit its model's context."""
_LONGEST_TURN = 50_000
"""In characters."""
_LONGEST_FIRST_ROW = 1 << 16


class RebuiltLog(NamedTuple):
    path: str
    messages: int
    left_out: int


def log_path(view: View, session: Session) -> str:
    """Return where the session's log would be rebuilt: where it lay, uncompressed. Empty if it cannot be."""
    path = session.path.removesuffix(".zst")
    source = view.sources[session.source]
    is_in_agents_folder = source.agent == session.agent and not source.is_foreign
    return path if session.agent in WRITERS and is_in_agents_folder and path.endswith(".jsonl") else ""


def is_rebuilt(path: str) -> bool:
    """Tell whether a log that backtrail rebuilt lies there."""
    if not os.path.isfile(path):
        return False
    with suppress(OSError), open_source(path) as file:
        return MARK.encode() in file.readline(_LONGEST_FIRST_ROW)
    return False


def begins_session(path: str, session: Session) -> bool:
    """Tell whether the session's own log lies there. A backup may have had more of it than that has."""
    if not os.path.isfile(path):
        return False
    with suppress(OSError), open_source(path) as file:
        return json.dumps(session.native_id).encode() in file.read(_LONGEST_FIRST_ROW)
    return False


async def rebuild(view: View, session: Session, path: str) -> RebuiltLog:
    """Write a new file with the session's latest prompts, answers and summaries, unmasked as its log had them."""
    turns, left_out = await _latest_turns(view, session)
    if not turns:
        raise PreconditionError(f"the archive has no prompt or answer of {session.name} to rebuild", "LOG_GONE")
    try:
        await asyncio.to_thread(_create, Path(path), WRITERS[session.agent](session, turns))
    except FileExistsError:
        raise PreconditionError(f"{path} exists, and is never overwritten", "LOG_EXISTS") from None
    except OSError as error:
        raise PreconditionError(f"cannot write {path}: {error.strerror}", "CANNOT_WRITE") from None
    return RebuiltLog(path, len(turns), left_out)


async def _latest_turns(view: View, session: Session) -> tuple[list[Turn], int]:
    """Return the latest turns that fit, and the number of those before them."""
    said = Filter(view.filter.sources, roles=("user", "assistant"), parts=(Part.MESSAGE, Part.SUMMARY), inherited=True)
    parts = await view.index.with_remnants(session.id)
    pages = view.index.records(said, masker(False, ()), _turns, order=parts)
    kept: deque[Turn] = deque()
    kept_bytes = 0
    left_out = 0
    async with aclosing(pages):
        async for page in pages:
            kept += page
            kept_bytes += sum(len(turn.text.encode()) for turn in page)
            while kept_bytes > _MOST_BYTES:
                kept_bytes -= len(kept.popleft().text.encode())
                left_out += 1
    return list(kept), left_out


def _turns(records: Iterable[Record]) -> list[Turn]:
    return [
        Turn(record.role, _shortened(record.text), record.time.instant, record.meta.get("model", ""))
        for record in records
        if record.text.strip()
    ]


def _shortened(text: str) -> str:
    if len(text) <= _LONGEST_TURN:
        return text
    half = _LONGEST_TURN // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half} characters left out …]\n{text[-half:]}"


def _create(path: Path, rows: Iterable[Row]) -> None:
    """Create a file that only its owner can read. It is dated now, or Claude Code would delete it again as old."""
    content = "".join(json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n" for row in rows).encode()
    for folder in reversed(path.parents):
        folder.mkdir(mode=0o700, exist_ok=True)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
    except OSError:
        path.unlink()
        raise
