"""Rows in the shape that pi and OpenClaw write."""

from tests.support.logs import at, text

USAGE = {"input": 10, "output": 5, "cacheRead": 100, "cacheWrite": 20, "cost": {"total": 0.25}}


def header(session, **more):
    return {"type": "session", "version": 3, "id": session, "timestamp": at(0), "cwd": "/work/kiln", **more}


def entry(kind, key, second=1, **more):
    return {"type": kind, "id": key, "timestamp": at(second), **more}


def says(key, role, content, second=1, **more):
    return entry("message", key, second, message={"role": role, "content": content, **more})


def turn():
    call = {"type": "toolCall", "id": "c1", "name": "edit", "arguments": {"path": "glaze.txt"}}
    thought = {"type": "thinking", "thinking": "Too runny"}
    return [
        says("u", "user", "Fix the glaze"),
        says("a", "assistant", [thought, call], 2, model="opus", usage=USAGE, stopReason="toolUse"),
        says("t", "toolResult", [text("Edited")], 3, toolCallId="c1", toolName="edit"),
        says("b", "assistant", [text("It is thicker now")], 4, model="opus", usage=USAGE, stopReason="stop"),
    ]
