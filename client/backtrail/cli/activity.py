"""`backtrail now` and `backtrail timeline`."""

from argparse import Namespace
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.local_time import minute
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.terminal import (
    BLUE,
    BOLD,
    CYAN,
    DIM,
    GREEN,
    MAGENTA,
    YELLOW,
    clean,
    counted,
    paint,
    preview,
    remark,
    short_path,
)
from backtrail.cli.scan import short_id
from backtrail.v1.common_pb2 import Session
from backtrail.v1.logs_pb2 import ActiveSession, TimelineEntry, Turn

_UNFILTERED_SESSIONS = 20
_PREVIEW_CHARACTERS = 160
_LISTED_FILES = 8
_CLOCK_SKEW = timedelta(minutes=5)


def now(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        found = client.now(**options(arguments, "limit", "no_redact"))
        sessions = list(found)
    time = found.summary.time.ToDatetime(UTC).astimezone()
    if arguments.json:
        documents.print_json({
            "command": "now", "time": time.isoformat(timespec="seconds"), "cursor": found.summary.cursor,
            "sessions": [_standing_document(each, time) for each in sessions],
            **documents.covered(found.coverage, arguments.brief),
        })  # fmt: skip
    else:
        print(paint(f"{time:%A %Y-%m-%d %H:%M:%S %Z}", BOLD))
        for each in sessions:
            state = "" if not each.HasField("mid_turn") else ", mid-turn" if each.mid_turn else ", turn finished"
            _print_heading(each.session, _last_seen(each, time) + state)
            _print_exchange(each, "  ")
        if not sessions:
            remark("No session was active in that time.")
    print_notes(found.coverage, arguments)
    return True  # the time and the cursor are an answer too


def timeline(arguments: Namespace) -> bool:
    if arguments.limit is None and not (arguments.since or arguments.date or arguments.file or arguments.sessions):
        arguments.limit = _UNFILTERED_SESSIONS
    with connect(arguments) as client:
        found = client.timeline(**options(arguments, "limit", "no_redact"))
        entries = _rejoined(found)
    total = found.summary.sessions
    if arguments.json:
        sessions = [documents.session(e.session) | {"turns": list(map(_turn_document, e.turns))} for e in entries]
        documents.print_json({
            "command": "timeline", "total_sessions": total, "sessions": sessions,
            **documents.covered(found.coverage, arguments.brief),
        })  # fmt: skip
    else:
        for entry in entries:
            _print_heading(entry.session, preview(entry.session.title, 60))
            for turn in entry.turns:
                _print_turn(turn)
        rest = f", the last {len(entries)} shown; --limit 0 shows all" if len(entries) < total else ""
        remark(f"{counted(total, 'session')}{rest}.")
    print_notes(found.coverage, arguments)
    return bool(entries)


def _rejoined(entries: Iterable[TimelineEntry]) -> list[TimelineEntry]:
    whole: list[TimelineEntry] = []
    for entry in entries:
        if whole and whole[-1].session == entry.session:
            whole[-1].turns.extend(entry.turns)
        else:
            whole.append(entry)
    return whole


def _idle_seconds(standing: ActiveSession, time: datetime) -> int:
    return max(round((time - standing.last_active.ToDatetime(UTC)).total_seconds()), 0)


def _last_seen(standing: ActiveSession, time: datetime) -> str:
    last_active = standing.last_active.ToDatetime(UTC)
    if last_active > time + _CLOCK_SKEW:
        return f"dated {minute(last_active.isoformat())}, in the future"
    return f"{_age(_idle_seconds(standing, time))} ago"


def _age(seconds: int) -> str:
    size, unit = next((pair for pair in ((86400, "d"), (3600, "h"), (60, "min")) if seconds >= pair[0]), (1, "s"))
    return f"{seconds // size} {unit}"


def _exchange_document(exchange: ActiveSession | Turn) -> documents.Document:
    said = {"asked": exchange.asked, "answered": exchange.answered}
    return {
        name: {"timestamp": record.time, **documents.pick(record, "role part text pointer")} if record.pointer else None
        for name, record in said.items()
    }


def _standing_document(standing: ActiveSession, time: datetime) -> documents.Document:
    return {
        **documents.session(standing.session),
        "project": standing.session.cwd,
        "last_active": standing.last_active.ToDatetime(UTC).isoformat(),
        "idle_seconds": _idle_seconds(standing, time),
        "mid_turn": standing.mid_turn if standing.HasField("mid_turn") else None,
        **_exchange_document(standing),
    }


def _turn_document(turn: Turn) -> documents.Document:
    return {
        "timestamp": turn.time,
        **_exchange_document(turn),
        "ended": turn.ended,
        "tools": [documents.pick(tool, "name count pointer") for tool in turn.tools],
        "files": [documents.pick(file, "path edited pointer") for file in turn.files],
    }


def _print_heading(session: Session, more: str) -> None:
    kin = f"{session.relation} of {session.parent}" if session.parent else ""
    cells = (
        (short_id(session), MAGENTA),
        (session.agent or session.source, CYAN),
        (short_path(session.cwd), ""),
        (kin, DIM),
        (more, BOLD),
    )
    print("\n" + "  ".join(paint(clean(text), style) for text, style in cells if text))


def _print_exchange(exchange: ActiveSession | Turn, margin: str) -> None:
    for label, style, record in (("asked   ", GREEN, exchange.asked), ("answered", BLUE, exchange.answered)):
        if record.pointer:
            print(f"{margin}{paint(label, style)}  {preview(record.text, _PREVIEW_CHARACTERS)}")


def _print_turn(turn: Turn) -> None:
    print(paint(clean(f"  {minute(turn.time) or 'undated'}  {(turn.asked.pointer or turn.answered.pointer)}"), DIM))
    _print_exchange(turn, "    ")
    lists = {
        "tools": [tool.name + f" ×{tool.count}" * (tool.count > 1) for tool in turn.tools],
        "edited": [short_path(file.path) for file in turn.files if file.edited],
        "read": [short_path(file.path) for file in turn.files if not file.edited],
    }
    for label, names in lists.items():
        if names:
            rest = f" and {len(names) - _LISTED_FILES} more" if len(names) > _LISTED_FILES else ""
            print(f"    {paint(f'{label:8}', YELLOW)}  {clean(', '.join(names[:_LISTED_FILES]))}{rest}")
