"""Writes `answers.json`: what the SDK's server answers to the requests that open a connection.

`make mcp-answers` runs this. Do so after a change to a tool, to the instructions, or to a version.
"""

import asyncio
import json
from pathlib import Path

import anyio
from mcp import types
from mcp.shared.message import SessionMessage
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from backtrail.async_client import AsyncClient
from backtrail.mcp.opening import ANSWERS_FILE, Json, first_request
from backtrail.mcp.server import build_server

# Some clients ask for every list, whatever the server says that it offers.
_METHODS = ("ping", "tools/list", "prompts/list", "resources/list", "resources/templates/list")


async def recorded_answers() -> str:
    """Return the text that the file should have."""
    with_handshake = {version: await _replies(version, has_handshake=True) for version in HANDSHAKE_PROTOCOL_VERSIONS}
    without_handshake = {version: await _replies(version, has_handshake=False) for version in MODERN_PROTOCOL_VERSIONS}
    every_version = (with_handshake | without_handshake).values()
    tools, *others = (replies["tools/list"]["result"].pop("tools") for replies in every_version)
    if any(other != tools for other in others):
        raise ValueError("the list of tools is stored once, but differs between versions of the protocol")
    answers = {"tools": tools, "with_handshake": with_handshake, "without_handshake": without_handshake}
    return json.dumps(answers, indent=1) + "\n"


async def _replies(version: str, has_handshake: bool) -> Json:
    """Return the `result` or `error` of each method, on one connection."""
    first = first_request(version, has_handshake)
    parameters = {} if has_handshake else first["params"]
    requests = [first, *(first | {"id": method, "method": method, "params": parameters} for method in _METHODS)]
    server = build_server(AsyncClient())
    to_server, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, from_server = anyio.create_memory_object_stream[SessionMessage]()
    replies = {}
    async with from_server, anyio.create_task_group() as tasks, to_server:
        tasks.start_soon(server.run, incoming, outgoing, server.create_initialization_options())
        for request in requests:
            await to_server.send(SessionMessage(types.JSONRPCRequest(**request)))
            reply = (await from_server.receive()).message
            replies[request["method"]] = reply.model_dump(
                mode="json", by_alias=True, exclude_unset=True, exclude={"jsonrpc", "id"}
            )
    return replies


if __name__ == "__main__":
    Path(ANSWERS_FILE).write_text(asyncio.run(recorded_answers()))
