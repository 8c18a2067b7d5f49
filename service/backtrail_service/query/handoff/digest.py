"""A session's work as Markdown. A log's text is quoted or stands inside a line, so it cannot pose as a heading."""

import re
import shlex
from datetime import UTC, datetime

from backtrail_service.facts import State
from backtrail_service.matching.visible import without_escapes
from backtrail_service.query.handoff.fitting import Entry, Section, cut, fitted, size
from backtrail_service.query.handoff.gathering import FailingCommand, Work
from backtrail_service.query.handoff.todos import Todo
from backtrail_service.records import Record
from backtrail_service.views import View

_ROOM = 5_600
"""In bytes. It leaves MCP's fence, or the words that hand it to an agent, room within 6,000."""
_LONGEST_FACT = 200
_TITLE = "# Hand-off from "
_EARLIER_GOAL = re.compile(rf"^{_TITLE}.*\n(?:.*\n){{1,8}}?## Goal\n((?:>.*\n)+)", re.MULTILINE)
# C0 and C1 controls, and the marks that reorder or break a line.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_STATES = {
    State.WORKING: "working (its log ends in the middle of a turn)",
    State.ASKING: "asking (it waits for an answer)",
    State.DONE: "done (it finished its last turn)",
}


def digest(work: Work, view: View) -> str:
    """Return the digest."""
    folder = view.masker.mask(work.session.cwd)
    head = _head(work, folder, view.sources[work.session.source].machine)
    files = [Entry(f"- {_line(_relative(path, folder))}") for path in work.files]
    files_caveat = "" if work.knows_outcomes else " (the log does not tell whether each edit was applied)"
    answer_caveat = "" if work.is_answered else " (from before the latest request)"
    sections = [
        Section("Goal", [_goal(work.goal)] if work.goal else []),
        Section("Latest requests, newest first", list(map(_request, work.requests)), work.request_count),
        Section("Open to-dos", list(map(_todo, work.todos))),
        Section(f"Files edited{files_caveat}", files, work.file_count),
        Section("Commands that still fail", [_failure(each, folder) for each in work.failures], work.failure_count),
        Section(f"Last answer{answer_caveat}", [_quote(work.answer.text, work.answer)] if work.answer else []),
        Section("The rest", _next_steps(work.session.name, view)),
    ]
    return head + fitted(sections, _ROOM - size(head))


def _head(work: Work, folder: str, machine: str) -> str:
    session = work.session
    state = _STATES.get(work.standing.state, str(work.standing.state))
    facts = {
        "Session": session.name,
        "Machine": machine,
        "Folder": folder,
        "Branch": session.branch,
        "Last active": _minute(work.last_active),
        "State": f"{state}: {work.standing.detail}" if work.standing.detail else state,
    }
    lines = [f"{_TITLE}{session.agent or 'an agent'}: {session.title}".removesuffix(": ")]
    lines += [f"- {name}: {value}" for name, value in facts.items() if value]
    return "".join(f"{cut(_line(line), _LONGEST_FACT)}\n" for line in lines)


def _minute(instant: int) -> str:
    try:
        return f"{datetime.fromtimestamp(instant / 1000, UTC):%Y-%m-%d %H:%M} UTC" if instant else ""
    except (ValueError, OverflowError, OSError):  # a time that no calendar has
        return ""


def _goal(prompt: Record) -> Entry:
    """Quote the first prompt. If that was a hand-off itself, quote the goal that it handed on."""
    earlier = _EARLIER_GOAL.search(prompt.text[: 2 * _ROOM])
    if not earlier:
        return _quote(prompt.text, prompt)
    return _quote("\n".join(line[len("> ") :] for line in earlier[1].splitlines()), prompt)


def _quote(text: str, record: Record) -> Entry:
    lines = _plain(text).strip().split("\n")
    return Entry("\n".join(f"> {line}".rstrip() for line in lines), f"\n({_line(str(record.pointer))})")


def _request(prompt: Record) -> Entry:
    return Entry(f"- {_line(prompt.text)}", f" ({_line(str(prompt.pointer))})")


def _todo(todo: Todo) -> Entry:
    return Entry(_line(f"- [{todo.status.replace('_', ' ')}] {todo.text}"))


def _failure(failure: FailingCommand, folder: str) -> Entry:
    line = f"- `{cut(_line(failure.command), _LONGEST_FACT)}`"
    if failure.folder != folder:
        line += f" in {_relative(failure.folder, folder)}"
    if failure.exit_code is not None:
        line += f", exit {failure.exit_code}"
    if failure.error:
        line += f": {failure.error}"
    return Entry(_line(line), f" ({_line(str(failure.pointer))})")


def _next_steps(name: str, view: View) -> list[Entry]:
    opening = view.command("open POINTER --around 3")
    reading = view.command(f"session {shlex.quote(_line(name))}")
    return [
        Entry("", f"- The whole of a cited message: `{opening}`, or the MCP tool `open`"),
        Entry("", f"- Every message: `{reading}`, or the MCP tool `session`"),
    ]


def _relative(path: str, folder: str) -> str:
    return path.removeprefix(f"{folder}/") if folder else path


def _plain(text: str) -> str:
    """Return as much of a text as a digest could hold, without what could drive a terminal."""
    visible = without_escapes(text.lstrip()[: 2 * _ROOM].encode()).decode(errors="replace")
    return _CONTROLS.sub("\ufffd", visible.replace("\r\n", "\n"))


def _line(text: str) -> str:
    return " ".join(_plain(text).split())
