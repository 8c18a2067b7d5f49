"""The command that resumes a session, or why there is none."""

import asyncio
import os
import shlex
from typing import NamedTuple

from backtrail_service.errors import PreconditionError
from backtrail_service.local.resuming import rebuild
from backtrail_service.records import Session
from backtrail_service.store.write.packing import LONGEST_TITLE
from backtrail_service.views import View


class Plan(NamedTuple):
    command: list[str]
    needs_rebuild: bool
    has_foreign_log: bool


async def plan_resume(view: View, session: Session) -> Plan:
    """Return how to resume a session. Raise PreconditionError, with what to do instead, if it cannot be."""
    command = _command(session)
    needs_rebuild = session.archived and await asyncio.to_thread(_needs_rebuild, view, session)
    source = view.sources[session.source]
    return Plan(command, needs_rebuild, has_foreign_log=source.is_foreign or not source.agent)


async def rebuild_log(view: View, session: Session) -> rebuild.RebuiltLog:
    """Write the log of an archived session anew, so that its agent can resume it."""
    plan = await plan_resume(view, session)
    if not plan.needs_rebuild:
        raise PreconditionError(f"{session.name} has a log, which is never overwritten", "LOG_EXISTS")
    return await rebuild.rebuild(view, session, rebuild.log_path(view, session))


def _command(session: Session) -> list[str]:
    if session.relation == "subagent":
        parent = f"; `backtrail resume {shlex.quote(session.parent)}` resumes its parent" if session.parent else ""
        raise _refusal(session, f"is a sub-agent's session{parent}", "SUBAGENT")
    if _has_odd_words(session):
        raise _refusal(session, "has an id that is not safe on a command line", "NO_RESUME_COMMAND")
    if not session.resume:
        cause = f"cannot be resumed: no command is known that opens this log of {session.agent or 'an unknown agent'}"
        raise _refusal(session, cause, "NO_RESUME_COMMAND")
    return shlex.split(session.resume)


def _has_odd_words(session: Session) -> bool:
    """Tell whether a word from the log could be read as an option, drive a terminal, or was cut when it was stored."""
    looks_like_option = session.name.startswith("-") or session.native_id.startswith("-")
    return looks_like_option or not session.resume.isprintable() or len(session.resume) >= LONGEST_TITLE


def _needs_rebuild(view: View, session: Session) -> bool:
    """Tell whether an archived session lacks a log. It stays archived until its agent adds to a rebuilt one."""
    path = rebuild.log_path(view, session)
    if not path:
        cause = "has lost its log, and only one from Claude Code's or Codex's own folder in this home can be rebuilt"
        raise _refusal(session, cause, "LOG_GONE")
    if rebuild.is_rebuilt(path) or rebuild.begins_session(path, session):
        return False
    if os.path.lexists(path):
        message = f"{path} no longer holds the session, and is never overwritten; move it away, and try again"
        raise PreconditionError(message, "LOG_EXISTS")
    return True


def _refusal(session: Session, cause: str, reason: str) -> PreconditionError:
    instead = f"backtrail handoff {shlex.quote(session.name)} --to AGENT"
    return PreconditionError(f"{session.name} {cause}.\nTo go on in a new session: {instead}", reason)
