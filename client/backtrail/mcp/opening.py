"""Answering a client's first requests before the SDK is loaded.

Agents drop a server that is slow to start, and importing the SDK takes ten times as long as all the rest. So the
requests whose answers never vary are answered from `answers.json`, which `recording.py` takes from the SDK itself.
The first line that is anything else, or is not plainly valid, ends the opening and is left to the SDK.
"""

import json
import os
from typing import Any, BinaryIO

ANSWERS_FILE = os.path.join(os.path.dirname(__file__), "answers.json")
REPLAY_ID = "backtrail-replay"
"""The id under which the SDK hears the client's first request again. Its reply is dropped."""

_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
_INITIALIZED = "notifications/initialized"

Json = dict[str, Any]


def answer_opening(incoming: BinaryIO, outgoing: BinaryIO) -> list[bytes] | None:
    """Answer requests until one needs the SDK. Return the lines that it must read first, or None if input ended."""
    with open(ANSWERS_FILE, "rb") as file:
        opening = _Opening(json.load(file))
    while line := incoming.readline():
        message = _parse(line)
        if message.get("method") == _INITIALIZED and "id" not in message:
            opening.replay.append(line)
            continue
        reply = opening.reply_to(message)
        if reply is None:
            return [*opening.replay, line]
        outgoing.write(_line({"jsonrpc": "2.0", "id": message["id"], **reply}))
        outgoing.flush()
    return None


def first_request(version: str, has_handshake: bool) -> Json:
    """Return the plainest request that begins a connection in this version of the protocol."""
    request = {"jsonrpc": "2.0", "id": REPLAY_ID}
    if has_handshake:
        client = {"name": "unnamed", "version": "0"}
        parameters = {"protocolVersion": version, "capabilities": {}, "clientInfo": client}
        return request | {"method": "initialize", "params": parameters}
    return request | {"method": "server/discover", "params": {"_meta": {_VERSION_KEY: version, _CAPABILITIES_KEY: {}}}}


class _Opening:
    """A connection so far. Its first request sets the version: by a handshake, or since 2026 by naming it."""

    def __init__(self, answers: Json) -> None:
        self.replay: list[bytes] = []
        """The lines that bring the SDK to the same state."""
        self._tools = answers["tools"]
        self._with_handshake = answers["with_handshake"]
        self._without_handshake = answers["without_handshake"]
        self._version = ""

    def reply_to(self, message: Json) -> Json | None:
        """Return a request's `result` or `error`, or None if the SDK must decide."""
        method = message.get("method")
        parameters = message.get("params", {})
        if type(message.get("id")) not in (int, str) or not isinstance(method, str) or not isinstance(parameters, dict):
            return None
        is_handshake = method == "initialize"
        version = self._agreed_version(parameters) if is_handshake else self._version_of_request(parameters)
        replies = (self._with_handshake | self._without_handshake).get(version, {})
        if method not in replies:
            return None
        if not self._version:
            self._version = version
            self.replay.append(_line(first_request(version, is_handshake)))
        reply: Json = replies[method]
        return {"result": reply["result"] | {"tools": self._tools}} if method == "tools/list" else reply

    def _agreed_version(self, parameters: Json) -> str:
        """Return the version that a handshake agrees on; empty if it is not the first request, or is not valid."""
        wanted = parameters.get("protocolVersion")
        client = parameters.get("clientInfo")
        if self._version or not isinstance(client, dict) or not isinstance(parameters.get("capabilities"), dict):
            return ""
        if not all(isinstance(each, str) for each in (wanted, client.get("name"), client.get("version"))):
            return ""
        newest = list(self._with_handshake)[-1]
        return str(wanted if wanted in self._with_handshake else newest)

    def _version_of_request(self, parameters: Json) -> str:
        """Return the version in which to answer a request; empty if it has arguments, or does not fit the first."""
        meta = parameters.get("_meta", {})
        if not isinstance(meta, dict) or any(value is not None for key, value in parameters.items() if key != "_meta"):
            return ""
        if _VERSION_KEY not in meta:
            return self._version if self._version in self._with_handshake else ""
        named = str(meta[_VERSION_KEY])
        is_valid = named in self._without_handshake and isinstance(meta.get(_CAPABILITIES_KEY), dict)
        return named if is_valid and self._version in ("", named) else ""


def _parse(line: bytes) -> Json:
    """Return a JSON-RPC message, or an empty dict for anything else."""
    try:
        message = json.loads(line.decode())
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) and message.get("jsonrpc") == "2.0" else {}


def _line(message: Json) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"
