"""The tools that read logs."""

from contextlib import aclosing
from datetime import UTC
from typing import Any, Literal, cast

from pydantic import Field

from backtrail.async_client import AsyncClient
from backtrail.errors import BacktrailError
from backtrail.mcp.handoff_tool import Handoff
from backtrail.mcp.misses import miss_reply
from backtrail.mcp.paging import Entry, Page
from backtrail.mcp.replies import Facts, Reply, bounded, clipped
from backtrail.mcp.tool import Tool
from backtrail.mcp.why_tool import Why
from backtrail.meaning_notes import meaning_remark
from backtrail.outcomes import failure_notes, mishap, own_output
from backtrail.v1.commands_pb2 import CommandRun
from backtrail.v1.common_pb2 import Record, Session
from backtrail.v1.logs_pb2 import ActiveSession, Match, Turn

_CONTEXT_CHARACTERS = 120
_LONGEST_SNIPPET = 1_000
_COMMANDS_A_PAGE = 20
_LISTED_STEPS = 10
_VERDICTS = {
    "ok": "ok: the record is as it was cited.",
    "unverified": "unverified: there is no hash to check, so this is whatever stands at its place now.",
    "changed": "changed: other text stands at this place now.",
    "gone": "gone: the store has no such session or message.",
}


class _Filtered(Tool):
    agent: str = ""
    """claude, codex, gemini, opencode, ..."""
    project: str = ""
    """A folder; . for this one"""
    file: str = ""
    """Only sessions that read or edited it"""
    since: str = ""
    """2026-03-01, or an age: 12h, 3d"""
    cursor: str = ""

    def filters(self, **more: object) -> Any:
        """Return the filters that were given, as a client's keyword arguments."""
        given = {"agents": self.agent.lower(), "project": self.project, "file": self.file, "since": self.since, **more}
        return {name: value for name, value in given.items() if value} | {"fresh": True}


class Search(_Filtered):
    """Search the past sessions of every coding agent on this machine. Each match has a pointer for `open`."""

    name = "search"
    query: str = ""
    words: list[str] = Field(default_factory=list)
    """Instead of a phrase: all in one message, in any order"""
    mode: Literal["exact", "regex", "ranked"] = "exact"
    """exact (default): a substring in any case, newest first. regex: Python's. ranked: best sessions for a question"""
    words_only: bool = False
    """ranked: use no model"""
    until: str = ""
    session: str = ""
    role: Literal["user", "assistant", "tool"] | None = None
    limit: int = Field(20, ge=1, le=1000)
    """Matches a page (20)"""

    async def call(self, client: AsyncClient) -> Reply:
        if not self.query and not any(self.words):
            raise BacktrailError("give a query or words", "INVALID_ARGUMENT")
        page = Page(self.cursor, self.limit)
        found = client.search(
            self.query,
            words=self.words,
            hints=not self.cursor,
            regex=self.mode == "regex",
            ranked=self.mode == "ranked",
            words_only=self.words_only,
            outside_secrets=True,
            context=_CONTEXT_CHARACTERS,
            limit=page.entries_needed,
            **self.filters(until=self.until, sessions=self.session, roles=self.role),
        )
        async for match in found:
            page.add(_match_entry(match))
        if found.summary.HasField("hints"):
            return miss_reply(found.summary.hints, self.mode == "ranked", found.coverage)
        return page.reply(
            meaning_remark(found.summary.meaning, "messages"), if_empty="No matches.", coverage=found.coverage
        )


class Open(Tool):
    """Read the whole record that a pointer cites, and check that it is unchanged."""

    name = "open"
    pointer: str
    """log:<session>#seq=<n>@<hash>"""
    around: int = Field(0, ge=0, le=1000)
    """Messages to add on each side"""
    cursor: str = ""

    async def call(self, client: AsyncClient) -> Reply:
        page = Page(self.cursor)
        found = client.open(self.pointer, around=self.around, fresh=True)
        number = 0
        async for record in found:
            is_marked = self.around > 0 and number == found.summary.cited
            page.add(_record_entry(record, cited=is_marked))
            number += 1
        return page.reply(_VERDICTS[found.summary.status], coverage=found.coverage)


class ReadSession(Tool):
    """Read one session's conversation, from its start."""

    name = "session"
    id: str
    """A session id, or its first 6 or more characters"""
    tools: bool = False
    """Include tool calls and their output"""
    cursor: str = ""

    async def call(self, client: AsyncClient) -> Reply:
        parts = ["message", "summary"]
        if self.tools:
            parts += ["tool_call", "tool_result"]
        page = Page(self.cursor)
        found = client.read_session(self.id, parts=parts, fresh=True)
        async with aclosing(cast(Any, aiter(found))) as records:
            first = await anext(records, None)  # the session itself arrives with it
            page.add(_session_entry(found.summary))
            if first:
                page.add(_transcript_entry(first))
            async for record in records:
                page.add(_transcript_entry(record))
                if page.is_full:  # the rest may be huge; the last page tells the coverage
                    return page.reply()
        return page.reply(coverage=found.coverage)


class Timeline(_Filtered):
    """What was asked, answered, edited and committed, by turn, in the sessions active last. Earliest first."""

    name = "timeline"
    until: str = ""
    session: str = ""
    limit: int = Field(10, ge=1, le=1000)
    """Sessions (10)"""

    async def call(self, client: AsyncClient) -> Reply:
        page = Page(self.cursor)
        found = client.timeline(limit=self.limit, **self.filters(until=self.until, sessions=self.session))
        session = None
        turn_number = 0
        async for entry in found:  # a long session comes in several entries
            if entry.session != session:
                session = entry.session
                turn_number = 0
                page.add(_session_entry(session))
            for turn in entry.turns:
                page.add(_turn_entry(entry.session, turn_number, turn))
                turn_number += 1
        total = found.summary.sessions
        remark = ""
        if total > self.limit:
            remark = f"The last {self.limit} of {total} sessions; a higher limit gives more."
        return page.reply(remark, if_empty="No sessions.", coverage=found.coverage)


class Commands(_Filtered):
    """Shell commands that agents ran, newest first, with exit codes and what fixed each failure."""

    name = "commands"
    text: str = ""
    """A part of the command"""
    failed: bool = False
    session: str = ""

    async def call(self, client: AsyncClient) -> Reply:
        page = Page(self.cursor, _COMMANDS_A_PAGE)
        found = client.commands(
            self.text,
            failed=self.failed,
            grouped=True,
            outside_secrets=True,
            limit=page.entries_needed,
            **self.filters(sessions=self.session),
        )
        async for command in found:
            page.add(_command_entry(command))
        return page.reply(if_empty="No commands.", coverage=found.coverage)


class Now(_Filtered):
    """The time, and what each agent is doing: the last 24 hours' sessions, first those that need a person."""

    name = "now"

    async def call(self, client: AsyncClient) -> Reply:
        page = Page(self.cursor)
        found = client.now(**self.filters())
        async for active in found:
            page.add(_active_entry(active))
        time = f"It is {found.summary.time.ToDatetime(UTC).astimezone():%A %Y-%m-%dT%H:%M:%S%z}."
        return page.reply(time, if_empty=f"{time} No session was active in that time.", coverage=found.coverage)


TOOLS = (Search, Open, ReadSession, Timeline, Commands, Now, Why, Handoff)


def _record_entry(record: Record, **more: object) -> Entry:
    facts = {
        "pointer": record.pointer,
        "machine": record.machine,
        "time": record.time,
        "role": record.role,
        "part": record.part if record.part != "message" else "",
        "tool": record.meta.get("tool"),
        "outcome": mishap(record),
    }
    return Entry((record.machine + record.path, record.pointer, record.piece), facts | more, record.text)


def _transcript_entry(record: Record) -> Entry:
    """Return a record without the harness's header, which `open` still shows."""
    return _record_entry(record)._replace(text=own_output(record))


def _match_entry(match: Match) -> Entry:
    record = match.record
    entry = _record_entry(record, agent=record.agent or record.source, session=record.session)
    return entry._replace(text=clipped(record.text, _LONGEST_SNIPPET))


def _command_entry(run: CommandRun) -> Entry:
    steps = run.fixed_by[-_LISTED_STEPS:]
    facts = {
        "pointer": run.pointer,
        "time": run.time,
        "agent": run.session.agent or run.session.source,
        "machine": run.session.machine,
        "cwd": run.session.cwd,
        "command": clipped(run.command, _LONGEST_SNIPPET),
        "outcome": mishap(run) or run.status or "unknown",
        "runs": run.runs,
        "error": run.error,
        "passed_at": run.passed_at,
        "fixed_by": [
            bounded({"pointer": each.pointer, "command": each.command, "files": [*each.files]}) for each in steps
        ],
        "earlier_steps": run.fix_steps - len(steps),
    }
    return Entry((run.session.machine + run.session.path, run.pointer), facts)


def _session_entry(session: Session, **more: object) -> Entry:
    names = ("session", "agent", "title", "cwd", "branch", "date", "messages", "parent", "relation", "archived")
    facts = {name: getattr(session, name) for name in names} | {
        "bad_lines": session.invalid,
        "machine": session.machine,
    }
    return Entry((session.machine + session.path, session.session), facts | more)


def _active_entry(active: ActiveSession) -> Entry:
    standing = {"state": active.state, "state_detail": active.state_detail}
    last_active = active.last_active.ToDatetime(UTC).astimezone().isoformat(timespec="seconds")
    return _session_entry(active.session, last_active=last_active, **standing, **_exchange(active))


def _turn_entry(session: Session, number: int, turn: Turn) -> Entry:
    facts = {
        "time": turn.time,
        **_exchange(turn),
        "tools": [f"{tool.name} ×{tool.count}" if tool.count > 1 else tool.name for tool in turn.tools],
        "edited": [file.path for file in turn.files if file.edited],
        "commits": [commit.subject for commit in turn.commits],
        "failed": [f"{failure.command} ({failure_notes(failure)})" for failure in turn.failures],
    }
    return Entry((session.machine + session.path, session.session, number), facts)


def _exchange(exchange: ActiveSession | Turn) -> Facts:
    records = {"asked": exchange.asked, "answered": exchange.answered}
    return {name: {"pointer": each.pointer, "text": each.text} for name, each in records.items() if each.pointer}
