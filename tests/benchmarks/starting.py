"""How soon the MCP server lists its tools, beside the time that Python takes to import grpc."""

import json
import subprocess
import sys
import tempfile

from backtrail.mcp.opening import first_request
from tests.benchmarks.bench import command, duration, median_seconds, row, scratch_daemon
from tests.support.harness import PROGRAM, jsonl

_RUNS = 15


def list_tools():
    """Start a server, and go through the handshake as an agent does."""
    with subprocess.Popen([PROGRAM, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

        def ask(*messages):
            print(jsonl(messages), end="", file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())["result"]

        ask(first_request("2025-06-18", has_handshake=True))
        initialized = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        listed = ask(initialized, {"jsonrpc": "2.0", "id": 2, "method": "tools/list"})
        assert listed["tools"]


def measure():
    with tempfile.TemporaryDirectory() as folder, scratch_daemon(folder):
        ours = median_seconds(list_tools, _RUNS)
        grpc = median_seconds(command(sys.executable, "-c", "import grpc"), _RUNS)
    peer = f"`import grpc` {duration(grpc)}"
    row("MCP, from its start to the list of tools", duration(ours), peer, "≤ twice that", ours <= 2 * grpc)
