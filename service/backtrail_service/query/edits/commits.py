"""Which sessions made a commit, or wrote what it holds."""

import asyncio
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from backtrail_service.facts import EditKind, Status
from backtrail_service.index import CallQuery, Question
from backtrail_service.matching.matchers import Pattern
from backtrail_service.query.edits.alignment import align, is_telling, split_lines
from backtrail_service.query.edits.blame import blame
from backtrail_service.query.edits.citing import Citation, cite
from backtrail_service.query.edits.history import Change, Historian
from backtrail_service.query.edits.hunks import hunks_of
from backtrail_service.query.edits.scripts import commands_of, exact_subject
from backtrail_service.query.edits.why import within_budget
from backtrail_service.records import Part
from backtrail_service.results import Call
from backtrail_service.sources.git import Commit, CommitFile, Version

_LONGEST_WAIT_MS = 12 * 3600 * 1000
"""From a call to its commit. The call may have waited for approval."""
_SHORT_WAIT_MS = 60 * 1000
"""The same, where there is no subject to go by."""
_LATE_MS = 60 * 1000
"""Some agents log a call with the time of its end."""
_SHORT_HASH = 7


class Evidence(StrEnum):
    """What a match rests on, the strongest first."""

    HASH = "hash"
    SUBJECT = "subject"
    TIME = "time"
    FILES = "files"
    EDITS = "edits"


class Contributor(NamedTuple):
    citation: Citation
    """Of the command that committed, else of the last edit that the commit holds."""
    committed: bool
    evidence: list[Evidence]
    files: list[str]
    lines: int


class Contributors(NamedTuple):
    sessions: list[Contributor]
    notes: list[str]


@dataclass
class _Share:
    """What one session has to do with the commit."""

    call: Call
    committed: bool = False
    evidence: set[Evidence] = field(default_factory=set)
    files: set[str] = field(default_factory=set)
    lines: int = 0


class _Attempt(NamedTuple):
    """A `git commit` that may be the one."""

    call: Call
    has_subject: bool
    """It gives the commit's subject. If not, it gives none that can be read."""
    is_in_project: bool


async def sessions_of_commit(historian: Historian, commit: Commit) -> Contributors:
    """Return the sessions that made the commit, and then those whose edits it holds, the largest share first."""
    notes = []
    if commit.files_left_out:
        notes.append(f"only {len(commit.files)} of the commit's files were looked at, and {commit.files_left_out} not")
    shares: dict[int, _Share] = {}
    editors: set[int] = set()
    for file in commit.files:
        history = await historian.history(posixpath.join(historian.workspace.top, file.name), with_git=False)
        history.changes = [change for change in history.changes if change.instant < commit.committed + 1000]
        calls = [*(change.call for change in history.changes), *history.opaque]
        editors.update(call.id.session for call in calls if call.time.instant < commit.committed + 1000)
        for change in await asyncio.to_thread(_held, file, within_budget(history, file.after), commit):
            share = shares.setdefault(change.call.id.session, _Share(change.call, evidence={Evidence.EDITS}))
            share.call = max(share.call, change.call, key=lambda call: call.time.instant)
            share.files.add(file.name)
            share.lines += 1
        notes += history.notes

    for call, evidence in await _committers(historian, commit, editors):
        share = shares.setdefault(call.id.session, _Share(call))
        if not share.committed:
            share.call = call
        share.committed = True
        share.evidence |= evidence

    ranked = sorted(shares.values(), key=lambda share: (not share.committed, -share.lines, share.call.time.instant))
    citations = await cite(historian, [share.call for share in ranked])
    contributors = [
        Contributor(
            citation=citations[share.call.id],
            committed=share.committed,
            evidence=[each for each in Evidence if each in share.evidence],
            files=sorted(share.files),
            lines=share.lines,
        )
        for share in ranked
        if share.call.id in citations
    ]
    return Contributors(contributors, notes)


def _held(file: CommitFile, changes: list[Change], commit: Commit) -> list[Change]:
    """Return the change behind each line that the commit adds to a file, and each change that only took lines out."""
    if not changes:
        return []
    before = split_lines(file.before)
    pairs = align(before, split_lines(file.after))
    recent = [change for change in changes if change.instant > commit.parent_committed]
    parent = Version("", commit.parent_committed, file.before)
    claims = blame(file.after, changes, {change.instant: parent for change in recent})
    held = [claim.change for index, claim in enumerate(claims) if index not in pairs and claim and claim.change]

    kept = set(pairs.values())
    gone = {line for index, line in enumerate(before) if index not in kept and is_telling(line)}
    adding = {change.call.id for change in held}
    for change in recent:
        deletes_file = change.edit.kind == EditKind.DELETE and bool(before) and not file.after
        if change.call.id not in adding and not change.checkout and (deletes_file or _only_removes(change, gone)):
            held.append(change)
    return held


def _only_removes(change: Change, gone: set[str]) -> bool:
    edit = change.edit
    if edit.kind == EditKind.PATCH:
        hunks = hunks_of(edit.new)
        old = {line for hunk in hunks for line in hunk.old}
        new = {line for hunk in hunks for line in hunk.new}
    else:
        old = set(split_lines(edit.old))
        new = set(split_lines(edit.new))
    return new <= old and not gone.isdisjoint(old - new)


async def _committers(historian: Historian, commit: Commit, editors: set[int]) -> list[tuple[Call, set[Evidence]]]:
    """Return the call that first made the commit, and the one that amended it, with what speaks for each."""
    view = historian.view
    found = []
    for moment in dict.fromkeys((commit.authored, commit.committed)):
        since = max(moment - _LONGEST_WAIT_MS, view.filter.since or 0)
        until = min(moment + _LATE_MS, view.filter.until or moment + _LATE_MS)
        calls = await view.index.calls(replace(view.filter, since=since, until=until), CallQuery(text="commit"))
        await historian.meet(calls)
        attempts = await asyncio.to_thread(_attempts, historian, calls, commit)
        printed = await _sessions_that_printed(historian, commit, attempts) if moment == commit.committed else set()
        weighed = [(each.call, _evidence(each, commit, moment, editors, printed)) for each in attempts]
        if convincing := [(call, evidence) for call, evidence in weighed if evidence]:
            found.append(min(convincing, key=lambda each: _doubt(each[0], each[1], moment)))
    return found


def _attempts(historian: Historian, calls: list[Call], commit: Commit) -> list[_Attempt]:
    return [attempt for call in calls for attempt in _attempts_of(historian, call, commit)]


def _attempts_of(historian: Historian, call: Call, commit: Commit) -> Iterator[_Attempt]:
    status = call.outcome.status if call.outcome else None
    commands = list(commands_of(call.command))
    for command in commands:
        if not command.commits or status == Status.DECLINED:
            continue
        if status == Status.FAILED and command is commands[-1]:  # else the failure may be a later command's
            continue
        subject = exact_subject(command)
        if subject in (None, " ".join(commit.subject.split())):
            yield _Attempt(call, subject is not None, historian.places.is_in_project(call, command.folder))


async def _sessions_that_printed(historian: Historian, commit: Commit, attempts: list[_Attempt]) -> set[int]:
    """Return the sessions in which git said that it had made this commit, as in `[main 1a2b3c4] Subject`."""
    if not attempts:
        return set()
    view = historian.view
    short = commit.hash[:_SHORT_HASH]
    announcement = re.compile(rf"\[[^\]\n]+ {re.escape(short)}[0-9a-f]*\] ")
    sessions = {attempt.call.pointer.session: attempt.call.id.session for attempt in attempts}
    where = replace(view.filter.only(sessions.values()), parts=(Part.TOOL_RESULT,), roles=())
    printed = set()
    async for page in view.index.search(where, Question(Pattern(f" {short}"), context=300), view.masker):
        names = {match.record.session for match in page.matches if announcement.search(match.record.text)}
        printed |= {sessions[name] for name in names & sessions.keys()}
    return printed


def _evidence(attempt: _Attempt, commit: Commit, moment: int, editors: set[int], printed: set[int]) -> set[Evidence]:
    """Return what speaks for an attempt; nothing if that is too little."""
    call = attempt.call
    wait = moment + 1000 - call.time.instant
    signs = {
        Evidence.HASH: call.id.session in printed,
        Evidence.SUBJECT: attempt.has_subject,
        Evidence.TIME: abs(wait) <= _SHORT_WAIT_MS,
        Evidence.FILES: call.id.session in editors,
    }
    evidence = {sign for sign, holds in signs.items() if holds}
    if Evidence.HASH in evidence:
        return evidence
    is_timely = Evidence.TIME in evidence or (moment == commit.authored and _may_have_waited(call, commit))
    return evidence if attempt.is_in_project and is_timely and len(evidence) >= 2 else set()


def _may_have_waited(call: Call, commit: Commit) -> bool:
    """Return whether a call from well before a commit can have made it.

    Without an outcome it may be waiting still, and if the parent came in between, it rather made an earlier commit.
    """
    parent_is_between = call.time.instant <= commit.parent_committed < commit.authored
    return call.outcome is not None and not parent_is_between


def _doubt(call: Call, evidence: set[Evidence], moment: int) -> tuple[int, ...]:
    """Order attempts, the likeliest first."""
    has_failed = call.outcome is not None and call.outcome.status != Status.SUCCEEDED
    missing = [sign not in evidence for sign in Evidence]
    return (*missing, has_failed, abs(moment + 1000 - call.time.instant))
