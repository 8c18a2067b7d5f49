"""What the three stores have in common. They key prompts, answers and requests alike, so each counts once."""

import os

from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import Wrappers
from backtrail_service.readers.shapes.digests import digest
from backtrail_service.readers.shapes.own_words import outside
from backtrail_service.records import SessionFacts, Time, Usage

# These decide where a prompt is cut into records, which pointers quote. Add a new tag to `_NOTICE_TAGS` instead.
WRAPPERS = Wrappers("current_datetime", "reminder", "system_notification", "skill-context")
_NOTICE_TAGS = Wrappers("system[_-]reminder", "tagged_files")


def own_words(text: str) -> str:
    """Return what the user typed of a prompt."""
    return outside(_NOTICE_TAGS, outside(WRAPPERS, text))


def identify(session: SessionFacts, session_id: str) -> None:
    """Give the session its id and the command that resumes it."""
    session.name = session.native_id = session_id
    session.resume = ["copilot", f"--resume={session_id}"]


def turn_key(turn: int, role: str, text: str) -> str:
    return f"{turn} {role} {digest(text)}"


def request_key(number: int, counters: list[int]) -> str:
    """Return a request's key. Requests for a reply are numbered from 1; a compaction has 0."""
    return f"{number} {counters}"


def usage_of(key: str, time: Time, model: str, counters: list[int]) -> Usage:
    """Return a request's usage. It has no cost: the log's `cost` is a count of premium requests, not money."""
    prompt, output, cached, written = counters
    return Usage(
        key,
        time,
        model,
        tokens_in=max(prompt - cached - written, 0),
        tokens_out=output,
        cache_read=cached,
        cache_write=written,
        copyable=True,
    )


def logged_sessions(log: Log, folder: str) -> set[str]:
    """Return the ids of the sessions that have a log of events in this folder."""
    return {
        name.removesuffix(".jsonl")
        for name in log.names_beside(folder)
        if name.endswith(".jsonl") or os.path.isfile(os.path.join(log.folder, folder, name, "events.jsonl"))
    }
