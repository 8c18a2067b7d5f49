"""Rows in the shapes that agents write."""

from datetime import UTC, datetime, timedelta

CLAUDE = ".claude/projects/-work-shop"
CODEX = ".codex/sessions/2026/03/01"
OPENCODE = ".local/share/opencode/opencode.db"
START = datetime(2026, 3, 1, 9, tzinfo=UTC)
START_MS = int(START.timestamp()) * 1000

OPENCODE_SCHEMA = """
CREATE TABLE IF NOT EXISTS session(id TEXT PRIMARY KEY, parent_id TEXT, directory TEXT, title TEXT, time_created INT);
CREATE TABLE IF NOT EXISTS message(id TEXT PRIMARY KEY, session_id TEXT, time_created INT, time_updated INT, data TEXT);
CREATE TABLE IF NOT EXISTS part(id TEXT PRIMARY KEY, message_id TEXT, session_id TEXT, time_updated INT, data TEXT);
"""


def at(second):
    return (START + timedelta(seconds=second)).isoformat().replace("+00:00", "Z")


def plain(text, second=0, role="user"):
    return {"role": role, "content": text, "timestamp": at(second)}


def claude(kind, uuid, content, second=0, session="s1", message=None, **more):
    head = {"type": kind, "uuid": uuid, "sessionId": session, "cwd": "/work/shop", "gitBranch": "main"}
    return {**head, "timestamp": at(second), "message": {"role": kind, "content": content, **(message or {})}, **more}


def claude_reply(uuid, content, second=0, reply=None, output=5, stop=None, **more):
    usage = {
        "input_tokens": 10,
        "output_tokens": output,
        "cache_read_input_tokens": 100,
        "cache_creation_input_tokens": 20,
    }
    message = {"id": reply or f"msg-{uuid}", "model": "claude-sonnet-4-5", "usage": usage, "stop_reason": stop}
    blocks = [text(content)] if isinstance(content, str) else content
    return claude("assistant", uuid, blocks, second, message=message, **more)


def text(words):
    return {"type": "text", "text": words}


def tool_use(call, name="Bash", **arguments):
    return {"type": "tool_use", "id": call, "name": name, "input": arguments}


def tool_result(call, output):
    return {"type": "tool_result", "tool_use_id": call, "content": output}


def codex(kind, second=0, **payload):
    return {"timestamp": at(second), "type": kind, "payload": payload}


def codex_header(session, second=0, **more):
    return codex("session_meta", second, id=session, timestamp=at(second), cwd="/work/shop", **more)


def codex_says(role, words, second=0, **more):
    return codex(
        "response_item", second, type="message", role=role, content=[{"type": "input_text", "text": words}], **more
    )


def codex_tokens(total, last, second=0):
    def counters(prompt, cached, output):
        return {"input_tokens": prompt, "cached_input_tokens": cached, "output_tokens": output}

    info = {"total_token_usage": counters(*total), "last_token_usage": counters(*last)}
    return codex("event_msg", second, type="token_count", info=info)
