"""What the actions of a hub's member print."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backtrail.cli.output.documents import Document, pick
from backtrail.display import local_time
from backtrail.display.text import clean, counted, short_path

if TYPE_CHECKING:
    from backtrail.v1.joining_pb2 import HubStatus, PushLimits


def status_document(action: str, status: HubStatus) -> Document:
    limits = status.limits
    return {
        "command": "hub",
        "action": action,
        **pick(status, "state address machine sessions pending problem"),
        "last_push": status.last_push.ToJsonString() if status.HasField("last_push") else None,
        "limits": {"projects": list(limits.projects), "agents": list(limits.agents), "parts": list(limits.parts)},
    }


def what_is_sent(limits: PushLimits) -> str:
    text = f"the sessions of {', '.join(limits.agents)}" if limits.agents else "every agent's sessions"
    if limits.projects:
        text += f" in {', '.join(map(short_path, limits.projects))}"
    if limits.parts:
        text += f", with only the text of: {', '.join(limits.parts)}"
    return clean(text)


def print_status(status: HubStatus) -> None:
    print(f"Hub:       {clean(status.address)}")
    print(f"Machine:   {clean(status.machine)}")
    print(f"Sends:     {what_is_sent(status.limits)}")
    print(f"State:     {status.state.replace('_', ' ')}")
    if status.state == "up_to_date":
        print(f"Sessions:  {status.sessions:,}")
    elif status.state == "pushing":
        print(f"Sessions:  {status.sessions:,}, with {counted(status.pending, 'change')} to go")
    if status.HasField("last_push"):
        print(f"Last push: {local_time.minute(status.last_push.ToJsonString())}")
    if status.problem:
        print(f"Problem:   {clean(status.problem)}")
