"""What a session was for, and where it left its work."""

import asyncio
import time
from dataclasses import dataclass, replace
from typing import NamedTuple

from backtrail_service.facts import State, Status
from backtrail_service.index import CallQuery, Filter
from backtrail_service.query.calls import absolute, error_lines, folder_of, has_status, is_refused_edit
from backtrail_service.query.handoff.todos import Todo, open_todos
from backtrail_service.query.now import session_statuses
from backtrail_service.query.transcripts import sessions_by_id
from backtrail_service.records import Pointer, Record, Session
from backtrail_service.redaction.fields import one_line
from backtrail_service.results import Call, RecordId, Standing, Step
from backtrail_service.views import View

_LATEST_REQUESTS = 4
_LATEST_ANSWERS = 10
_MOST_FAILURES = 6
_MOST_FILES = 40


class FailingCommand(NamedTuple):
    command: str
    folder: str
    exit_code: int | None
    error: str
    pointer: Pointer


@dataclass
class Work:
    """The facts of a digest. All text is masked, apart from the session's ids and folders."""

    session: Session
    standing: Standing
    last_active: int
    goal: Record | None
    requests: list[Record]
    """The latest after the goal, the newest first."""
    request_count: int
    """Of all after the goal."""
    todos: list[Todo]
    files: list[str]
    """The latest, the last edited first."""
    file_count: int
    knows_outcomes: bool
    """The log tells how calls ended."""
    failures: list[FailingCommand]
    """The latest, the newest first."""
    failure_count: int
    answer: Record | None
    is_answered: bool
    """The answer came after the last request."""


async def gather(view: View, session: Session) -> Work:
    """Return a session's work, with the history that it inherited or its log lost, and its sub-agents' calls."""
    view = replace(view, filter=Filter(view.filter.sources, inherited=True))
    parts = await view.index.with_remnants(session.id)
    steps = [step for part in parts for step in await view.index.steps(view.filter, part)]
    prompts = [step.id for step in steps if step.asks]
    answers = [step.id for step in steps if step.answers][-_LATEST_ANSWERS:]
    latest = prompts[1:][-_LATEST_REQUESTS:]
    texts = await view.index.fetch(view.filter, [*prompts[:1], *latest, *answers], view.masker)

    workers = replace(view.filter, echoes=False).only([*parts, *await _subagents(view, session)])
    calls = await view.index.calls(workers, CallQuery())
    knows_outcomes = any(call.outcome for call in calls)
    files = await asyncio.to_thread(_edited_files, _applied_edits(calls, steps, knows_outcomes))
    failing = await asyncio.to_thread(_still_failing, calls)
    standing, last_active = await _standing(view, session, parts[-1])
    answer = next((each for each in reversed(answers) if each in texts and not _is_error(texts[each], standing)), None)
    return Work(
        session=session,
        standing=standing,
        last_active=last_active,
        goal=texts.get(prompts[0]) if prompts else None,
        requests=[texts[prompt] for prompt in reversed(latest) if prompt in texts],
        request_count=len(prompts[1:]),
        todos=await open_todos(view, steps),
        files=[view.masker.mask(path) for path in files[:_MOST_FILES]],
        file_count=len(files),
        knows_outcomes=knows_outcomes,
        failures=await _described(view, failing[:_MOST_FAILURES]),
        failure_count=len(failing),
        answer=texts[answer] if answer else None,
        is_answered=next((step.answers for step in reversed(steps) if step.asks or step.id == answer), False),
    )


async def _subagents(view: View, session: Session) -> set[int]:
    """Return the session's sub-agents, and theirs."""
    children = await view.index.children(view.filter)
    found: set[int] = set()
    parents = {session.native_id}
    while parents:
        ids = {child.id for child in children if child.parent in parents} - found
        described = await sessions_by_id(view, ids)
        subagents = [each for each in described.values() if each.relation == "subagent" and each.agent == session.agent]
        found |= {each.id for each in subagents}
        parents = {each.native_id for each in subagents}
    return found


async def _standing(view: View, session: Session, last_part: int) -> tuple[Standing, int]:
    """Return the session's state, and the instant at which it was last active."""
    scope = replace(view.scope, sessions=(session.name,))  # one that is named counts however old it is
    narrowed = replace(view, scope=scope, filter=view.filter.only([last_part]))
    statuses = await session_statuses(narrowed, now=round(time.time() * 1000), limit=1)
    if not statuses:
        return Standing(State.UNKNOWN), session.last_active
    return statuses[0].standing, statuses[0].last_active


def _is_error(answer: Record, standing: Standing) -> bool:
    """Tell whether an answer only repeats the error that stopped the session, as logs put it in the agent's mouth."""
    error = standing.detail.removesuffix("…")
    return standing.state is State.ERROR and bool(error) and one_line(answer.text, len(error) + 1).startswith(error)


def _applied_edits(calls: list[Call], steps: list[Step], knows_outcomes: bool) -> list[Call]:
    edits = [call for call in calls if call.edited_files]
    if knows_outcomes:
        return [call for call in edits if call.outcome and not is_refused_edit(call)]
    unanswered = _closing_calls(steps)
    return [call for call in edits if call.id not in unanswered]


def _closing_calls(steps: list[Step]) -> set[RecordId]:
    """Return the calls with which the log ends. They may still wait for approval."""
    closing = set()
    for step in reversed(steps):
        if not step.tool:
            break
        closing.add(step.id)
    return closing


def _edited_files(edits: list[Call]) -> list[str]:
    return list(dict.fromkeys(absolute(path, folder_of(call)) for call in edits for path in call.edited_files))


def _still_failing(newest_first: list[Call]) -> list[Call]:
    """Return the commands whose last run to its end was a failure."""
    last_runs: dict[tuple[str, str], Call] = {}
    for call in newest_first:
        if call.command and (has_status(call, Status.FAILED) or has_status(call, Status.SUCCEEDED)):
            last_runs.setdefault((absolute(call.workdir, call.cwd), call.command.strip()), call)
    return [call for call in last_runs.values() if has_status(call, Status.FAILED)]


async def _described(view: View, failures: list[Call]) -> list[FailingCommand]:
    errors = await error_lines(view, failures)

    def describe(call: Call) -> FailingCommand:
        return FailingCommand(
            command=view.masker.mask(call.command),
            folder=view.masker.mask(absolute(call.workdir, call.cwd)),
            exit_code=call.outcome.exit_code if call.outcome else None,
            error=errors.get(call.id, ""),
            pointer=call.pointer,
        )

    return await asyncio.to_thread(lambda: [describe(call) for call in failures])
