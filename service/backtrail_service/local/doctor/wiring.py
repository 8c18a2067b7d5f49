"""Checking that the agents are still wired as `install` left them."""

import os
from collections.abc import Iterator

from backtrail_service.errors import PreconditionError
from backtrail_service.local.doctor.check import Check, Status
from backtrail_service.sources.caller import Caller
from backtrail_service.wiring.agents import AGENTS, Agent
from backtrail_service.wiring.installer import is_runnable
from backtrail_service.wiring.model import entry_names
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
    if not is_runnable(agent.program[0]):
        yield _check("fault", agent.folder, f"{agent.title} runs {agent.program[0]}, which is gone; {advice}")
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


def _check(status: Status, where: str, saw: str) -> Check:
    return Check("wiring", status, where, saw)
