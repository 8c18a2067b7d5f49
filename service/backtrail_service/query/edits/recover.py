"""Putting a file together again from agents' writes and edits."""

import asyncio
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from backtrail_service.errors import InvalidArgumentError
from backtrail_service.facts import Edit, EditKind, Status
from backtrail_service.index import CallQuery
from backtrail_service.query.edits.history import FOREVER, Change, Historian, History
from backtrail_service.query.edits.hunks import WHOLE_WRITES, fit, fit_hunks, hunks_of, spliced, written_text
from backtrail_service.query.edits.places import HERE
from backtrail_service.query.edits.scripts import commands_of, may_change
from backtrail_service.results import Call
from backtrail_service.sources.git import GitError, Version

_MOST_VERSIONS = 20
_LARGEST_RESULT = 32 << 20
_MOST_WORK = 8_000_000_000
"""Characters gone through in one replay."""


class Doubt(NamedTuple):
    """A reason why the text may not be what the file held."""

    kind: str
    message: str
    call: Call | None = None


class Recovery(NamedTuple):
    text: str = ""
    """Not masked."""
    base: str = ""
    """What the replay began from: `write`, `commit` or `disk`. Empty if there was nothing."""
    base_name: str = ""
    """The write's pointer, or the commit's hash."""
    applied: Sequence[Change] = ()
    doubts: Sequence[Doubt] = ()


class _Replay(NamedTuple):
    recovery: Recovery
    since: int
    misfits: list[Change]


async def recover(historian: Historian, path: str, at: int | None, on_disk: str | None) -> Recovery:
    """Return the file as it was at an instant, or last. `on_disk` is its text now, if it has one."""
    until = FOREVER if at is None else at
    history = await historian.history(path)
    checkout = _checkout_to_follow([change for change in history.changes if change.instant <= until])
    followed = [change for change in history.changes if change.checkout == checkout]
    changes = [change for change in followed if change.instant <= until]
    edits = [change for change in changes if change.edit.kind != EditKind.DELETE]
    later = [change for change in followed if change.instant > until]
    versions = await _versions(historian, history) if followed else []
    replay = await asyncio.to_thread(_best_replay, edits, later, versions, on_disk, until)

    doubts = [Doubt("incomplete", note) for note in history.notes]
    if replay is None:
        if edits:
            message = "there are edits, but no whole write, and no version in git or on disk that they fit"
            doubts.append(Doubt("no_base", message, edits[0].call))
        doubts += _doubts_of_calls(history.opaque, history.unanswered, range(until + 1))
        return Recovery(doubts=doubts)
    period = range(replay.since, until + 1)
    if checkout != HERE:
        doubts.append(Doubt("other_checkout", f"no agent changed it here, so this is the file in {checkout}"))
    doubts += (Doubt("misfit", "an edit did not fit, and is left out", change.call) for change in replay.misfits)
    for change in replay.recovery.applied:
        if not change.is_confirmed:
            doubts.append(Doubt("unconfirmed", "the log does not tell whether this edit was applied", change.call))
    commands = await _commands_that_may_change(historian, history, {each.call.id.session for each in edits}, period)
    doubts += _doubts_of_calls([*history.opaque, *commands], history.unanswered, period)
    if changes and changes[-1].edit.kind == EditKind.DELETE:
        doubts.append(Doubt("deleted", "it was then deleted or moved away; this is its last text", changes[-1].call))
    newest = next((version for version in versions if version.instant <= until), None)
    if edits and newest and newest.instant > edits[-1].instant and newest.text != replay.recovery.text:
        doubts.append(Doubt("later_commit", f"commit {newest.commit[:12]} is later, and has another text"))
    return replay.recovery._replace(doubts=doubts)


def _checkout_to_follow(changes: Sequence[Change]) -> str:
    if not changes or any(change.checkout == HERE for change in changes):
        return HERE
    return changes[-1].checkout


async def _versions(historian: Historian, history: History) -> list[Version]:
    """Return the newest versions in git, and the last ones before edits."""
    repository = historian.workspace.repository
    if repository is None:
        return []
    revisions = history.revisions
    wanted = set(revisions[:_MOST_VERSIONS])
    for change in history.changes:
        wanted.update([each for each in revisions if each.instant < change.instant][:1])
    try:
        return await asyncio.to_thread(repository.versions, [each for each in revisions if each in wanted])
    except GitError as error:
        history.notes.append(f"the file's commits were not read: {error}")
        return []


def _best_replay(
    edits: list[Change], later: list[Change], versions: list[Version], on_disk: str | None, until: int
) -> _Replay | None:
    """Return the first replay in which every edit fits, else the one with the fewest that do not."""
    flawed = []
    for replay in _replays(edits, later, versions, on_disk, until):
        if not replay.misfits:
            return replay
        if replay.recovery.applied:
            flawed.append(replay)
    return min(flawed, key=lambda replay: len(replay.misfits), default=None)


def _replays(
    edits: list[Change], later: list[Change], versions: list[Version], on_disk: str | None, until: int
) -> Iterator[_Replay]:
    """Yield a replay from each text that the file is known to have had, the most trusted first."""
    writes = [index for index, change in enumerate(edits) if change.edit.kind in WHOLE_WRITES]
    since = 0
    if writes:
        write = edits[writes[-1]]
        since = write.instant
        yield _replay(Recovery("", "write", str(write.call.pointer)), edits[writes[-1] :], since)
    if edits:
        between = [version for version in versions if since < version.instant < edits[-1].instant]
        for version in between[:_MOST_VERSIONS]:
            after = [change for change in edits if change.instant > version.instant]
            yield _replay(Recovery(version.text, "commit", version.commit), after, version.instant)
    if writes:
        return
    if edits:
        # A commit's time says little after a rebase, so any version that all the edits fit will do.
        for version in versions[:_MOST_VERSIONS]:
            yield _replay(Recovery(version.text, "commit", version.commit), edits, edits[0].instant)
    if on_disk is not None:
        if edits:
            yield _replay(Recovery(on_disk, "disk"), edits, edits[0].instant)
        earlier = _undone(on_disk, _without_those_to_come(on_disk, later))
        if earlier is not None and (edits or later) and _undone(earlier, edits[-1:]) is not None:
            yield _Replay(Recovery(earlier, "disk"), edits[0].instant if edits else until, misfits=[])


def _replay(base: Recovery, changes: Sequence[Change], since: int) -> _Replay:
    text = base.text
    applied = []
    misfits = []
    work = 0
    for change in changes:
        edit = change.edit
        if edit.kind in WHOLE_WRITES:
            text = written_text(edit)
            applied.append(change)
            continue
        splices = fit(text, edit)
        # An insertion still fits a text that has it, which a base other than a write may be.
        if splices is None or (base.base != "write" and _has_already(text, edit)):
            misfits.append(change)
            continue
        work += len(text)
        if work > _MOST_WORK or len(text) + sum(len(splice.new) for splice in splices) > _LARGEST_RESULT:
            raise InvalidArgumentError("the file is too large, or has too many edits, to replay", "FILE_TOO_LARGE")
        text = spliced(text, splices)
        applied.append(change)
    return _Replay(base._replace(text=text, applied=applied), since, misfits)


def _has_already(text: str, edit: Edit) -> bool:
    if edit.kind == EditKind.REPLACE:
        return edit.old in edit.new and edit.old != edit.new and fit(text, _inverse(edit)) is not None
    hunks = hunks_of(edit.new)
    adds = any(len(hunk.new) > len(hunk.old) for hunk in hunks)
    return adds and fit_hunks(text, [hunk.inverse() for hunk in hunks]) is not None


def _without_those_to_come(text: str, changes: Sequence[Change]) -> Sequence[Change]:
    """Leave out the last changes where the text does not have them yet."""
    for count in range(len(changes), 0, -1):
        last = changes[count - 1]
        if _undone(text, [last]) is not None or fit(text, last.edit) is None:
            return changes[:count]
    return []


def _undone(text: str, changes: Sequence[Change]) -> str | None:
    """Return a text as it was before these changes; None unless each can be undone in just one way."""
    for change in reversed(changes):
        edit = change.edit
        splices = None
        if edit.kind == EditKind.PATCH:
            splices = fit_hunks(text, [hunk.inverse() for hunk in hunks_of(edit.new)])
        elif edit.kind == EditKind.REPLACE and text.replace("\r\n", "\n").count(edit.new.replace("\r\n", "\n")) == 1:
            splices = fit(text, _inverse(edit))
        if splices is None:
            return None
        text = spliced(text, splices)
    return text


def _inverse(edit: Edit) -> Edit:
    return edit._replace(old=edit.new, new=edit.old)


async def _commands_that_may_change(
    historian: Historian, history: History, editors: set[int], period: range
) -> list[Call]:
    """Return the suspects among the commands that name the file, and among all those of its editors."""
    view = historian.view
    where = replace(view.filter, since=max(period.start, view.filter.since or 0) or None)
    calls = await view.index.calls(where.only(editors), CallQuery(commands_only=True))
    for name in history.names:
        calls += await view.index.calls(where, CallQuery(text=posixpath.basename(name.path)))
    await historian.meet(calls)

    def is_suspect(call: Call) -> bool:
        if call.outcome and call.outcome.status == Status.DECLINED:
            return False
        return any(
            may_change(command, posixpath.basename(name.path))
            and (call.id.session in editors or historian.places.is_near(call, command, name.path))
            for command in commands_of(call.command)
            for name in history.names
        )

    return await asyncio.to_thread(lambda: list(filter(is_suspect, calls)))


def _doubts_of_calls(touching: list[Call], unanswered: list[Call], period: range) -> Iterator[Doubt]:
    for call in sorted({call.id: call for call in touching}.values(), key=lambda call: call.time.instant):
        if call.time.instant in period:
            what = "a shell command may have" if call.command else "a call whose edit is not spelled out has"
            yield Doubt("touched", f"{what} touched the file", call)
    for call in unanswered:
        if call.time.instant in period:
            yield Doubt("unanswered", "an edit has no result, and is left out", call)
