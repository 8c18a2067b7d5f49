"""What Claude Code's status files tell that its logs do not: a pending approval, and a process that has gone.

Each running process keeps `sessions/<pid>.json` beside `projects/`, and leaves it behind if it is killed.
"""

import asyncio
import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from backtrail_service.facts import State
from backtrail_service.sources.model import Source
from backtrail_service.sources.opening import open_source
from backtrail_service.store.write.packing import identity_of, storable
from backtrail_service.store.write.states import ProcessReport

ROOT = "claude-projects"

_LARGEST_FILE = 1 << 16
_LARGEST_PID = 2**31 - 1
_CLOCK_SLACK_S = 5
_COPY_DELAY_S = 120
"""A file that reached this disk so much later than it was written is a copy from elsewhere."""


class _Status(NamedTuple):
    pid: int
    session: str
    waiting_for: str
    """Empty unless it waits."""
    written_at: float
    start_ticks: int | None
    """On Linux, when its process began, in clock ticks since boot."""


class StatusFiles:
    def __init__(self) -> None:
        self._seen: dict[Path, set[_Status]] = {}
        """By folder, the processes that ran at the last look. One that is told to quit takes its file with it."""

    async def reports(self, sources: Iterable[Source]) -> dict[int, ProcessReport]:
        """Return what there is to report of the sessions of Claude Code's sources, by identity."""
        homes = {os.path.dirname(os.path.dirname(source.path)) for source in sources}
        return await asyncio.to_thread(self._reports, [Path(home, "sessions") for home in homes])

    def _reports(self, folders: list[Path]) -> dict[int, ProcessReport]:
        running = set()
        gone = set()
        for folder in folders:
            statuses = set(_statuses(folder))
            alive = set(filter(_is_running, statuses))
            pids = {status.pid for status in statuses}
            vanished = {status for status in self._seen.get(folder, ()) if status.pid not in pids}
            leaving = set(filter(_is_running, vanished))
            self._seen[folder] = alive | leaving
            running |= alive | leaving  # its file may only be half written
            gone |= (statuses - alive) | (vanished - leaving)

        reports = {}
        live_sessions = {status.session for status in running}
        for status in sorted(gone, key=lambda each: each.written_at):
            if status.session not in live_sessions:
                reports[identity_of("claude", status.session)] = _report(status, State.INTERRUPTED, "its process ended")
        for status in running:
            if status.waiting_for:
                reports[identity_of("claude", status.session)] = _report(status, State.ASKING, status.waiting_for)
        return reports


def _report(status: _Status, state: State, detail: str) -> ProcessReport:
    return ProcessReport(state, storable(detail), round(status.written_at * 1000))


def _statuses(folder: Path) -> Iterator[_Status]:
    """Yield the statuses that this machine's processes wrote. Where one cannot be read, the log alone tells."""
    for path in folder.glob("*.json"):
        with suppress(OSError, ValueError, TypeError, KeyError, OverflowError, RecursionError):
            if path.is_file() and (status := _read(path)):
                yield status


def _read(path: Path) -> _Status | None:
    stat = path.stat()
    with open_source(path) as file:
        fields = dict(json.loads(file.read(_LARGEST_FILE)))
    pid = int(fields.get("pid", path.stem))
    written_at = fields["updatedAt"] / 1000 if "updatedAt" in fields else stat.st_mtime
    is_copy = not abs(stat.st_ctime - written_at) <= _COPY_DELAY_S
    if is_copy or not 0 < pid <= _LARGEST_PID or not _is_our_pid_domain(str(fields.get("pidDomain", ""))):
        return None
    waiting_for = str(fields.get("waitingFor") or "input needed") if fields.get("status") == "waiting" else ""
    started = str(fields.get("procStart", ""))
    return _Status(pid, str(fields["sessionId"]), waiting_for, written_at, int(started) if started.isdigit() else None)


def _is_our_pid_domain(domain: str) -> bool:
    """Whether pids mean here what they meant to a file's writer, which may be in a container that shares the home."""
    if domain and not domain.startswith(sys.platform):
        return False
    return "pid:[" not in domain or os.readlink("/proc/self/ns/pid") in domain


def _is_running(status: _Status) -> bool:
    try:
        process = psutil.Process(status.pid)
        return bool(_is_the_writer(process, status) and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


def _is_the_writer(process: psutil.Process, status: _Status) -> bool:
    """Whether a process wrote a status, and has not just been given the same pid."""
    if status.start_ticks is None:
        return process.create_time() <= status.written_at + _CLOCK_SLACK_S
    # Unlike the time of day, this holds when the clock is set.
    since_boot_s = process.create_time() - psutil.boot_time()
    return abs(since_boot_s - status.start_ticks / os.sysconf("SC_CLK_TCK")) <= _CLOCK_SLACK_S
