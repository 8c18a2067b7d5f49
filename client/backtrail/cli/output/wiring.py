"""What `install` and `uninstall` did."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from backtrail.cli.output import documents
from backtrail.cli.output.terminal import BOLD, CYAN, DIM, GREEN, MATCH, RED, YELLOW, paint
from backtrail.display.text import clean, counted, short_path

if TYPE_CHECKING:
    from backtrail.v1.wiring_pb2 import AgentWiring, WiredFile

_ACTION_STYLES = {"unchanged": DIM, "refused": MATCH}
_DIFF_STYLES = {"+": GREEN, "-": RED, "@": CYAN}
_PLANNED = {"created": "create", "changed": "change", "removed": "remove"}


def count_refused(agents: Sequence[AgentWiring]) -> int:
    return sum(file.action == "refused" for agent in agents for file in agent.files)


def print_report(
    command: str, agents: Sequence[AgentWiring], arguments: Namespace, if_none: str, if_changed: str
) -> None:
    if arguments.json:
        documents.print_json({"command": command, "dry_run": arguments.dry_run, "agents": list(map(_document, agents))})
        return
    for agent in agents:
        print(paint(agent.title, BOLD))
        for file in agent.files:
            _print_file(file, arguments.dry_run)
        for step in agent.next_steps:
            print(f"  {paint('→', YELLOW)} {clean(step)}")
        print()
    refused = count_refused(agents)
    if refused:
        print(f"{counted(refused, 'file')} had to be left alone. Put that right, and run `backtrail {command}` again.")
    if not agents:
        print(if_none)
    elif arguments.dry_run:
        print("This was a dry run: nothing was written.")
    elif any(file.diff for agent in agents for file in agent.files):
        print(if_changed)
    elif not refused:
        print("Nothing had to change.")


def _print_file(file: WiredFile, dry_run: bool) -> None:
    action = _PLANNED.get(file.action, file.action) if dry_run else file.action
    line = f"  {paint(f'{action:9}', _ACTION_STYLES.get(file.action, GREEN))}  {clean(short_path(file.path))}"
    print(f"{line}: {', '.join(file.entries)}" if file.entries else line)
    for note in file.notes:
        print(f"{'':13}{paint(clean(note), YELLOW)}")
    if dry_run:
        for change in file.diff.splitlines():
            print(paint(clean(change), _DIFF_STYLES.get(change[:1], "")))


def _document(agent: AgentWiring) -> documents.Document:
    files = [
        documents.pick(file, "path action diff") | {"entries": list(file.entries), "notes": list(file.notes)}
        for file in agent.files
    ]
    return documents.pick(agent, "agent title") | {"files": files, "next_steps": list(agent.next_steps)}
