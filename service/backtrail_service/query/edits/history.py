"""Gathering the changes that agents made to one file, under all its names."""

import asyncio
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from backtrail_service.facts import Edit, EditKind, Status
from backtrail_service.index import CallQuery, Filter
from backtrail_service.query.edits.places import HERE, Places
from backtrail_service.query.edits.scripts import plain_edits
from backtrail_service.query.narrowing import uses_of_name
from backtrail_service.records import Project, Session
from backtrail_service.results import Call, FileUse, RecordId, Step
from backtrail_service.sources.git import GitError, Revision
from backtrail_service.sources.spellings import folded, posix_spelling, relative_to
from backtrail_service.sources.workspace import Workspace
from backtrail_service.views import View

FOREVER = 1 << 62
_MOST_NAMES = 20


class Change(NamedTuple):
    """An edit that was applied, or may have been."""

    call: Call
    edit: Edit
    checkout: str
    """Empty for the caller's own."""

    @property
    def instant(self) -> int:
        return self.call.time.instant

    @property
    def is_confirmed(self) -> bool:
        """Whether the log says that it was applied."""
        return self.call.outcome is not None and self.call.outcome.status == Status.SUCCEEDED


class Name(NamedTuple):
    """A path that a file had."""

    path: str
    until: int = FOREVER


@dataclass
class History:
    changes: list[Change] = field(default_factory=list)
    """In order of time. To move the file away counts as deleting it."""
    unanswered: list[Call] = field(default_factory=list)
    """Edits that have no result: they wait for approval, or their agent was stopped."""
    opaque: list[Call] = field(default_factory=list)
    """Calls that changed the file in a way that the log does not spell out."""
    names: list[Name] = field(default_factory=list)
    revisions: list[Revision] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Historian:
    """Reads the histories of files in one workspace."""

    def __init__(self, view: View, workspace: Workspace, outside_secrets: bool = False) -> None:
        """With `outside_secrets` the edits are masked, so that no answer can confirm a guess at a secret."""
        self._outside_secrets = outside_secrets
        self.view = view
        self.workspace = workspace
        self.sessions: dict[int, Session] = {}
        """Those of all calls that were returned."""
        self._projects: dict[int, Project] = {}
        self._moving_commands: list[Call] | None = None
        self.places = Places(workspace, self._projects, view.scope.caller.home)

    async def _edits_near(self, path: str) -> list[Call]:
        """Return the edits of files of this name, by the sessions that may mean this one.

        A call's text is dear to read and namesakes are many, so the sessions are first chosen by their paths alone.
        """
        view = self.view
        file_name = posixpath.basename(path)
        uses = await uses_of_name(view.index, view.filter, file_name)
        whereabouts = await view.index.whereabouts(view.filter.only({use.session for use in uses}))
        sessions = await asyncio.to_thread(self.places.sessions_near, path, uses, whereabouts)
        calls: dict[RecordId, Call] = {}
        for spelling in _spellings(file_name, [use for use in uses if use.session in sessions]):
            found = await view.index.calls(view.filter.only(sessions), CallQuery(file_name=spelling))
            calls.update((call.id, call) for call in found)
        await self.meet(calls.values())
        return sorted(calls.values(), key=_order)

    async def meet(self, calls: Iterable[Call]) -> None:
        """Look up the sessions of these calls."""
        new = {call.id.session for call in calls} - self.sessions.keys()
        if not new:
            return
        # Without the period: a session is listed only if it has a message in it, and a call need not count as one.
        for session in await self.view.index.sessions(Filter(self.view.filter.sources).only(new)):
            self.sessions[session.id] = session
            self._projects[session.id] = session.project

    async def history(self, path: str, with_git: bool = True) -> History:
        """Return what happened to the file at an absolute path."""
        history = History()
        path = posix_spelling(path)
        real = await asyncio.to_thread(self.workspace.as_on_disk, path)
        history.names.append(Name(real))
        if posixpath.basename(real) != posixpath.basename(path):
            history.names.append(Name(path))
        if with_git:
            await self._add_revisions(history, real)
        found: dict[RecordId, list[Change]] = {}
        for name in history.names:  # it grows as renames are found
            for call_id, changes in (await self._changes_under(name, history)).items():
                known = found.setdefault(call_id, [])
                known += [change for change in changes if change not in known]
        changes = sorted((each for some in found.values() for each in some), key=lambda each: _order(each.call))
        unanswered = await self._unanswered([change.call for change in changes if change.call.outcome is None])
        history.changes = [change for change in changes if change.call.id not in unanswered]
        if self._outside_secrets:
            history.changes = await asyncio.to_thread(list, map(self._masked, history.changes))
        history.unanswered = list(unanswered.values())
        return history

    def _masked(self, change: Change) -> Change:
        mask = self.view.masker.mask
        return change._replace(edit=change.edit._replace(old=mask(change.edit.old), new=mask(change.edit.new)))

    async def _add_revisions(self, history: History, path: str) -> None:
        repository = self.workspace.repository
        name = relative_to(self.workspace.top, path)
        if repository is None or not name:
            return
        try:
            history.revisions = await asyncio.to_thread(repository.revisions, name)
        except GitError as error:
            history.notes.append(f"the file's commits were not read: {error}")
        for revision in history.revisions:
            if revision.renamed_from:
                former = posixpath.join(posix_spelling(repository.top), revision.renamed_from)
                _add_name(history, Name(former, revision.instant))

    async def _changes_under(self, name: Name, history: History) -> dict[RecordId, list[Change]]:
        file_name = posixpath.basename(name.path)
        edits = await self._edits_near(name.path)
        if self._moving_commands is None:
            self._moving_commands = await self.view.index.calls(self.view.filter, CallQuery(moves_only=True))
        moves = [call for call in self._moving_commands if file_name in call.command]
        await self.meet(moves)
        calls = {call.id: call for call in (*edits, *moves) if call.time.instant <= name.until and _may_have_run(call)}
        return await asyncio.to_thread(
            lambda: {call.id: list(self._changes_of(call, name, history)) for call in calls.values()}
        )

    def _changes_of(self, call: Call, name: Name, history: History) -> Iterator[Change]:
        """Yield what a call did to the file, and note in the history where it came from or what is not told."""
        is_told = False
        for edit in call.changes or plain_edits(call.command):
            checkout = self.places.checkout(call, edit.path, name.path)
            if edit.kind != EditKind.MOVE:
                if checkout is not None:
                    is_told = True
                    yield Change(call, edit, checkout)
            elif self.places.checkout(call, edit.new, name.path) is not None:
                is_told = True
                _add_name(history, Name(self.places.absolute(call, edit.path), call.time.instant))
            elif checkout is not None:
                is_told = True
                if name.until == FOREVER:
                    yield Change(call, Edit(edit.path, EditKind.DELETE), checkout)
        if not is_told and any(self.places.checkout(call, path, name.path) == HERE for path in call.edited_files):
            history.opaque.append(call)

    async def _unanswered(self, calls: Sequence[Call]) -> dict[RecordId, Call]:
        """Return those calls after which their session has neither a result nor an answer."""
        answered: set[RecordId] = set()
        for session in {call.id.session for call in calls}:
            answered.update(_answered(await self.view.index.steps(Filter(self.view.filter.sources), session)))
        return {call.id: call for call in calls if call.id not in answered}


def _spellings(file_name: str, uses: Iterable[FileUse]) -> set[str]:
    """Return a file's name, and the other ways in which these calls spell it."""
    names = {posixpath.basename(path.replace("\\", "/")) for use in uses for path in use.paths}
    return {file_name} | {name for name in names if folded(name) == folded(file_name)}


def _answered(steps: Iterable[Step]) -> Iterator[RecordId]:
    waiting: list[RecordId] = []
    for step in steps:
        if step.tool:
            waiting.append(step.id)
            continue
        if not step.asks:
            yield from waiting
        waiting = []


def _add_name(history: History, name: Name) -> None:
    if any(known.path == name.path and known.until >= name.until for known in history.names):
        return
    if len(history.names) < _MOST_NAMES:
        history.names.append(name)
    else:
        history.notes.append(f"the file had over {_MOST_NAMES} names, and {name.path} was not followed")


def _may_have_run(call: Call) -> bool:
    """A script that fails may have written its files first, which a tool for edits has not."""
    if call.outcome is None or call.outcome.status == Status.SUCCEEDED:
        return True
    return bool(call.command) and not call.changes and call.outcome.status != Status.DECLINED


def _order(call: Call) -> tuple[int, ...]:
    return (call.time.instant, call.id.session, call.place, call.id.piece)
