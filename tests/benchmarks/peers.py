"""Times agentsview and ccusage. Both call out for prices and updates, so they run without a network."""

import fcntl
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.bench import command, median_seconds, seconds
from tests.support.harness import PROJECT

_SET_INTERFACE_FLAGS = 0x8914
_UP_AND_RUNNING = 0x41


def measure(corpus, phrase, question):
    """Figures by name, for the peers that are on the PATH."""
    if not any(map(shutil.which, ("agentsview", "ccusage"))):
        return {}
    with tempfile.TemporaryDirectory() as home:
        for folder in (".claude", ".codex"):
            shutil.copytree(corpus / folder, Path(home, folder), copy_function=os.link)
        isolated = ["unshare", "--map-root-user", "--net", sys.executable, "-m", __name__, phrase, question]
        variables = {"HOME": home, "PATH": os.environ["PATH"]}
        return json.loads(
            subprocess.run(isolated, env=variables, cwd=PROJECT, stdout=subprocess.PIPE, check=True).stdout
        )


def _inside(phrase, question):
    with socket.socket() as control:  # agentsview's command talks to its daemon over loopback
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP_AND_RUNNING))
    figures = {}
    if shutil.which("ccusage"):
        figures["ccusage"] = median_seconds(command("ccusage", "daily", "--offline", "--json"), 3)
    if shutil.which("agentsview"):
        search = ("agentsview", "session", "search", "--json")
        try:
            figures["index"] = seconds(command("agentsview", "sync"))
            figures["phrase"] = median_seconds(command(*search, phrase), 1)
            figures["ranked"] = median_seconds(command(*search, "--fts", question), 3)
        finally:
            command("agentsview", "daemon", "stop")()
        figures["bytes"] = sum(path.stat().st_size for path in (Path.home() / ".agentsview").rglob("*"))
    return figures


if __name__ == "__main__":
    print(json.dumps(_inside(*sys.argv[1:])))
