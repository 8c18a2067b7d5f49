"""`install` and `uninstall`, agent by agent."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress

from backtrail_service.errors import InvalidArgumentError
from backtrail_service.sources.caller import Caller
from backtrail_service.wiring import formats
from backtrail_service.wiring.agents import AGENTS, OWN_VARIABLES, Agent
from backtrail_service.wiring.editing import find
from backtrail_service.wiring.model import AgentReport, FileReport, Target, UnusableFileError
from backtrail_service.wiring.receipt import Installation, Receipt
from backtrail_service.wiring.updating import Updater

_ONE_AT_A_TIME = threading.Lock()


def install(
    caller: Caller, names: Sequence[str], program: Sequence[str], search_path: str, recall: bool | None, dry_run: bool
) -> list[AgentReport]:
    """Wire the agents that are named, or else all that are found. With `recall` None, each keeps what it has."""
    _check_program(program)
    with _ONE_AT_A_TIME:
        receipt = Receipt.read(caller)
        updater = Updater(receipt, dry_run)
        reports = []
        for name in _chosen(names):
            agent = AGENTS[name](caller, program, recall=bool(recall))
            if not names and not agent.is_present(search_path):
                continue
            _enter(receipt, agent, keep_recall=recall is None)
            files = []
            for target in agent.targets():
                if not dry_run:
                    receipt.write(caller)  # first, so that no file changes if the receipt cannot
                files.append(updater.update(name, target))
            reports.append(AgentReport(name, agent.title, files, _next_steps(agent, files)))
        if not dry_run:
            _finish(receipt, caller)
        return reports


def uninstall(caller: Caller, names: Sequence[str], dry_run: bool) -> list[AgentReport]:
    """Take out what `install` added for the agents that are named, or for all, from every file that it went into."""
    with _ONE_AT_A_TIME:
        receipt = Receipt.read(caller)
        updater = Updater(receipt, dry_run)
        reports = []
        for name in _chosen(names):
            agent = AGENTS[name](caller, program=["backtrail"], recall=True)
            files = [updater.update(name, target) for target in _emptied_targets(receipt, name)]
            _note_leftovers(agent, updater, files)
            receipt.installations = [each for each in receipt.installations if each.agent != name]
            if files:
                reports.append(AgentReport(name, agent.title, files, agent.consequences(files)))
        if not dry_run:
            _finish(receipt, caller)
        return _without_notes_on_removed_files(reports)


def _chosen(names: Sequence[str]) -> list[str]:
    for name in names:
        if name not in AGENTS:
            message = f"cannot wire {name[:40]!r}; the agents are {', '.join(AGENTS)}"
            raise InvalidArgumentError(message, "UNKNOWN_AGENT")
    return [name for name in AGENTS if name in names or not names]


def _check_program(program: Sequence[str]) -> None:
    if not all(word.isprintable() for word in program):
        raise InvalidArgumentError("backtrail's path has a control character, which agents' settings cannot hold")
    if not (os.path.isabs(program[0]) and is_runnable(program[0])):
        raise InvalidArgumentError(f"{program[0]} is not the absolute path of a program")


def is_runnable(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def _enter(receipt: Receipt, agent: Agent, keep_recall: bool) -> None:
    """Note in the receipt how the agent is being wired."""
    earlier = receipt.installation(agent.name, agent.folder)
    if earlier is None:
        entered = Installation(agent=agent.name, folder=agent.folder, program=agent.program, recall=agent.recall)
        receipt.installations.append(entered)
        return
    if keep_recall:
        agent.recall = earlier.recall
    earlier.recall = agent.recall
    earlier.program = agent.program


def _finish(receipt: Receipt, caller: Caller) -> None:
    receipt.write(caller)
    receipt.remove_empty_folders()
    receipt.write(caller)


def _next_steps(agent: Agent, files: list[FileReport]) -> list[str]:
    steps = agent.obstacles() or agent.consequences(files)
    if any(file.edits for file in files):
        steps += agent.approvals()
        for name in OWN_VARIABLES:
            if agent.caller.environment.get(name):
                steps.append(f"Start it with {name} set as it is now.")
    return steps


def _without_notes_on_removed_files(reports: list[AgentReport]) -> list[AgentReport]:
    """Name a shared file only under the agent that it went with, and not as kept under those before."""
    removed = {file.path for report in reports for file in report.files if file.action == "removed"}
    for report in reports:
        report.files = [file for file in report.files if file.action != "unchanged" or file.path not in removed]
    return reports


def _emptied_targets(receipt: Receipt, agent: str) -> Iterator[Target]:
    for record in list(receipt.files):
        if any(agent in added.agents for added in record.entries):
            yield Target(record.path, record.format, entries=[], lock=record.lock)


def _note_leftovers(agent: Agent, updater: Updater, files: list[FileReport]) -> None:
    """Name the entries for backtrail that stay because `install` did not add them."""
    for target in agent.targets():
        report = next((file for file in files if file.path == target.path), FileReport(target.path))
        if target.format == "text" or report.notes:
            continue
        with suppress(OSError, UnusableFileError):  # `install` added nothing to it
            document = formats.parse(updater.read(target.path), target.format)
            left = [entry.name for entry in target.entries if find(document, entry)]
            report.notes += [f"kept the {name}, which `install` did not add" for name in left]
        if report.notes and report not in files:
            files.append(report)
