"""Checking that the agents are still wired as `install` left them."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress

from backtrail_service.errors import PreconditionError
from backtrail_service.local.doctor.check import Check, Status
from backtrail_service.sources.caller import Caller
from backtrail_service.wiring.agents import AGENTS, Agent
from backtrail_service.wiring.editing import find
from backtrail_service.wiring.formats import read_document
from backtrail_service.wiring.installer import is_runnable
from backtrail_service.wiring.model import UnusableFileError, entry_names
from backtrail_service.wiring.receipt import Receipt
from backtrail_service.wiring.updating import Updater


def check_wiring(caller: Caller) -> list[Check]:
    try:
        receipt = Receipt.read(caller)
    except PreconditionError as error:
        return [Check("wiring", "fault", Receipt.path(caller), str(error))]
    checks = []
    for name, kind in AGENTS.items():
        folder = kind(caller, program=[], recall=False).folder
        if installed := receipt.installation(name, folder):
            agent = kind(caller, installed.program, installed.recall)
            hooks = "start and prompt hooks" if agent.recall else "start hook"
            fine = _check("ok", folder, f"{kind.title} has the MCP server, the skill and the {hooks}")
            checks += list(_problems(agent, receipt)) or [fine]
        elif os.path.isdir(folder):
            checks.append(_check("ok", folder, f"`backtrail install {name}` would wire {kind.title}"))
    return checks


def _problems(agent: Agent, receipt: Receipt) -> Iterator[Check]:
    """Yield what is wrong, which is mostly what another `install` would change."""
    advice = f"run `backtrail install {agent.name}`"
    for program in sorted(_programs(agent)):
        if os.path.isabs(program) and not is_runnable(program):
            yield _check("fault", agent.folder, f"{agent.title} runs {program}, which is gone; {advice}")
    updater = Updater(receipt.model_copy(deep=True), dry_run=True)
    for target in agent.targets():
        report = updater.update(agent.name, target)
        if report.action == "refused":
            yield _check("warning", target.path, f"cannot be wired: {report.notes[0]}")
            continue
        if report.edits:
            yield _check("warning", target.path, f"missing or outdated: {', '.join(entry_names(report))}; {advice}")
        for note in report.notes:
            yield _check("warning", target.path, f"`install` {note}")
    for obstacle in agent.obstacles():
        yield _check("warning", agent.folder, obstacle)


def _programs(agent: Agent) -> set[str]:
    """Return the program that `install` gave the agent, and any that its entries have come to name."""
    programs = {agent.program[0]}
    for target in agent.targets():
        with suppress(OSError, UnusableFileError):  # which is reported for the file itself
            document = read_document(target.path, target.format)
            for entry in target.entries:
                if found := find(document, entry):
                    programs.update(_programs_in(found.value, is_hook=bool(entry.marker)))
    return programs


def _programs_in(value: object, is_hook: bool) -> list[str]:
    match value:
        case {"hooks": [hook]}:
            return _programs_in(hook, is_hook)
        case {"command": str(line)} | {"bash": str(line)} if is_hook:
            with suppress(ValueError):  # an open quote
                return shlex.split(line)[:1]
        case {"command": str(program)} | {"command": [str(program), *_]}:
            return [program]
    return []


def _check(status: Status, where: str, saw: str) -> Check:
    return Check("wiring", status, where, saw)
