"""For each agent, a function that lays out a session with one prompt, one tool call and its result.

Each takes a home, the tool's name, its arguments, and the result's own fields. `more` is rows that follow.
"""

import json

from tests.support import pi_logs
from tests.support.logs import START_MS, at, text


def pi(home, tool, arguments, result, more=()):
    call = {"type": "toolCall", "id": "c", "name": tool, "arguments": arguments}
    rows = [
        pi_logs.header("s"),
        pi_logs.says("u", "user", "Go"),
        pi_logs.says("a", "assistant", [call], stopReason="toolUse"),
        pi_logs.says("t", "toolResult", toolCallId="c", toolName=tool, **result),
    ]
    home.jsonl(".pi/agent/sessions/p/s.jsonl", [*rows, *more])


def copilot(home, tool, arguments, result, more=()):
    rows = [
        {"type": "user.message", "data": {"content": "Go"}},
        {"type": "tool.execution_start", "data": {"toolCallId": "c", "toolName": tool, "arguments": arguments}},
        {"type": "tool.execution_complete", "data": {"toolCallId": "c", **result}},
    ]
    home.jsonl(".copilot/session-state/s/events.jsonl", [{"timestamp": at(1), **row} for row in (*rows, *more)])


def _blocks(tool, arguments, result):
    return [
        {"role": "user", "content": [text("Go")]},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": tool, "input": arguments}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", **result}]},
    ]


def amp(home, tool, arguments, result, more=()):
    messages = [*_blocks(tool, arguments, {"run": result}), *more]
    home.write(".local/share/amp/threads/T-s.json", {"id": "T-s", "messages": messages})


def cline(home, tool, arguments, result):
    messages = _blocks(tool, arguments, {"name": tool, **result})
    home.write(".cline/data/sessions/s/s.messages.json", {"version": 1, "messages": messages})


def task(home, tool, arguments, result, more=()):
    home.write(".cline/data/tasks/s/api_conversation_history.json", _blocks(tool, arguments, result))
    home.write(".cline/data/tasks/s/ui_messages.json", list(more))


def generic(home, tool, arguments, result):
    home.jsonl(".agents/sessions/s.jsonl", _blocks(tool, arguments, result))


def goose(home, tool, arguments, result):
    request = {"type": "toolRequest", "id": "c", "toolCall": {"value": {"name": tool, "arguments": arguments}}}
    rows = [
        {"description": "", "working_dir": "/work"},
        {"role": "assistant", "content": [request]},
        {"role": "user", "content": [{"type": "toolResponse", "id": "c", "toolResult": result}]},
    ]
    home.jsonl(".local/share/goose/sessions/s.jsonl", rows)


def hermes(home, tool, arguments, result):
    rows = [
        {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": tool, "arguments": arguments}}]},
        {"role": "tool", "tool_call_id": "c", "content": json.dumps(result) + "\n\n[A hint]"},
    ]
    home.jsonl(".hermes/sessions/s.jsonl", rows)


def zed(home, tool, arguments, result):
    use = {"ToolUse": {"id": "c", "name": tool, "input": arguments}}
    thread = {"messages": [{"Agent": {"content": [use], "tool_results": {"c": {"tool_name": tool, **result}}}}]}
    schema = "CREATE TABLE threads(id PRIMARY KEY, summary, data_type, data, folder_paths)"
    home.database(".local/share/zed/threads/threads.db", schema, threads=[("s", "", "json", thread, "/work/boat")])


def continue_(home, tool, arguments, result):
    call = {"id": "c", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    item = {"message": {"role": "assistant", "content": ""}, "toolCallStates": [{"toolCall": call, **result}]}
    home.write(".continue/sessions/s.json", {"sessionId": "s", "history": [item]})


def kimi_cli(home, tool, arguments, result, more=()):
    events = [
        {"type": "TurnBegin", "payload": {"user_input": "Go"}},
        {"type": "ToolCall", "payload": {"id": "c", "function": {"name": tool, "arguments": json.dumps(arguments)}}},
        {"type": "ToolResult", "payload": {"tool_call_id": "c", "return_value": result}},
    ]
    rows = [{"timestamp": START_MS / 1000, "message": event} for event in (*events, *more)]
    home.jsonl(".kimi/sessions/p/s/wire.jsonl", rows)


def kimi_event(kind, **fields):
    return {"type": "context.append_loop_event", "event": {"type": kind, **fields}}


def kimi_code(home, tool, arguments, result, more=()):
    rows = [
        {"type": "turn.prompt", "input": "Go", "origin": {"kind": "user"}},
        kimi_event("tool.call", toolCallId="c", name=tool, args=arguments),
        kimi_event("tool.result", toolCallId="c", result=result),
    ]
    home.jsonl(".kimi-code/sessions/p/s/agents/main/wire.jsonl", [{"time": START_MS, **row} for row in (*rows, *more)])


def dsh(home, tool, arguments, result, more=()):
    call = {"type": "tool-call", "id": "c", "name": tool, "arguments": json.dumps(arguments)}
    rows = [
        {"type": "session", "id": "s", "version": 4, "createdAt": START_MS},
        {"type": "assistant/message", "data": {"message": {"content": [call]}}},
        {"type": "tool/result", "data": {"message": {"id": "r", "toolCallId": "c", **result}}},
    ]
    home.jsonl(".dsh/sessions/p/s/session.jsonl", [*rows, *more])


def codebuddy(home, tool, arguments, result):
    common = {"sessionId": "s", "cwd": "/work", "callId": "c", "name": tool}
    rows = [
        {"type": "function_call", "arguments": arguments, **common},
        {"type": "function_call_result", "status": "completed", **common, **result},
    ]
    home.jsonl(".codebuddy/projects/p/s.jsonl", rows)


def cursor_ide(home, tool, arguments, result, more="completed"):
    bubble = {"type": 2, "toolFormerData": {"name": tool, "toolCallId": "c", "params": arguments, **result}}
    composer = {"status": more, "conversation": [{"type": 1, "text": "Go"}, bubble]}
    schema = "CREATE TABLE ItemTable(key UNIQUE, value); CREATE TABLE cursorDiskKV(key UNIQUE, value)"
    home.database(".config/Cursor/User/globalStorage/state.vscdb", schema, cursorDiskKV=[("composerData:s", composer)])


def cursor_cli(home, tool, arguments, result):
    call = {"type": "tool-call", "toolCallId": "c", "toolName": tool, "args": arguments}
    answer = {"type": "tool-result", "toolCallId": "c", "toolName": tool, **result}
    blobs = [
        ("root", b"\x0a\x20" + b"\xaa" * 32 + b"\x0a\x20" + b"\xbb" * 32),
        ("aa" * 32, {"role": "assistant", "content": [call]}),
        ("bb" * 32, {"role": "tool", "content": [answer]}),
    ]
    header = json.dumps({"agentId": "s", "latestRootBlobId": "root"}).encode().hex()
    schema = "CREATE TABLE meta(key, value); CREATE TABLE blobs(id PRIMARY KEY, data)"
    home.database(".cursor/chats/p/s/store.db", schema, meta=[("0", header)], blobs=blobs)


def cursor_transcript(home, tool, arguments, result, more=()):
    prompt, reply, _ = _blocks(tool, arguments, result)
    rows = [{"role": each["role"], "message": each} for each in (prompt, reply)]
    home.jsonl(".cursor/projects/p/agent-transcripts/s.jsonl", [*rows, *more])


def vscode(home, tool, arguments, result, more=()):
    shown = {"kind": "toolInvocationSerialized", "toolId": tool, "toolCallId": "c", "isComplete": True}
    shown["toolSpecificData"] = {"rawInput": arguments, **result.get("shown", {})}
    request = {"message": {"text": "Go"}, "response": [shown, *result.get("after", ())], **dict(more)}
    chat = {"version": 3, "sessionId": "s", "requests": [request]}
    home.write(".config/Code/User/workspaceStorage/w/chatSessions/s.json", chat)
