"""Real hubs on loopback, and machines that join them.

with started_hub(folder, cluster_url) as hub:  # without a URL, on SQLite
    token = hub.join(home, "ann")
    push(home)
    with hub.client(token) as client:
        ...
"""

import json
import os
import subprocess
import urllib.request
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

from backtrail import Client
from backtrail.connection import Connection
from backtrail.endpoint import Endpoint
from backtrail.hub_tokens import HubTokens
from tests.support.harness import PROGRAM

ENGINES = ("sqlite", "opensearch")
_PATIENCE_S = 120


class Hub:
    """One `backtrail hub serve`, with a home of its own in `folder`. Its port and its data outlive a kill.

    With `cluster`, it is a gateway, and those with the same `prefix` are one hub.
    """

    def __init__(self, folder, cluster="", prefix="", flags=(), variables=None):
        self.folder = Path(folder)
        self.data = self.folder / "data"
        self.files = self.data / "hub"
        self.cluster = cluster
        self.prefix = prefix or f"test-{uuid.uuid4().hex[:12]}"
        self.engine = "opensearch" if cluster else "sqlite"
        self.address = "127.0.0.1:0"
        self.process = None
        self.variables = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "HOME": str(self.folder),
            "BACKTRAIL_HOME": str(self.data),
        }
        if cluster:
            self.variables |= {"BACKTRAIL_OPENSEARCH": cluster, "BACKTRAIL_OPENSEARCH_PREFIX": self.prefix}
        self.variables |= variables or {}
        self._flags = [str(flag) for flag in flags]
        self._socket = ""

    def start(self):
        """Start it, and return once it listens."""
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [PROGRAM, "hub", "serve", "--listen", self.address, "--json", *self._flags]
        with (self.folder / "stderr").open("ab") as errors:
            self.process = subprocess.Popen(
                command,
                env=self.variables,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        with self.process.stdout as output:
            line = output.readline()
        assert line, f"the hub did not start:\n{self.log()}"
        announced = json.loads(line)
        self.address = announced["address"]
        self._socket = announced["socket"]

    def stop(self):
        if self.process:
            self.process.terminate()
            try:
                self.process.wait(_PATIENCE_S)
            finally:
                self.kill()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process = None

    def log(self):
        return (self.folder / "stderr").read_text(errors="replace")

    def run(self, *arguments):
        """Run a command of the CLI as the hub's owner."""
        command = [PROGRAM, *map(str, arguments)]
        return subprocess.run(command, env=self.variables, capture_output=True, encoding="utf-8", timeout=_PATIENCE_S)

    @contextmanager
    def tokens(self):
        with closing(Connection(Endpoint(f"unix://{self._socket}", {}), _PATIENCE_S)) as connection:
            yield HubTokens(connection)

    def add_token(self, machine, read="own"):
        with self.tokens() as tokens:
            return tokens.add(machine, reads_all=read == "all")

    def client(self, token, timeout=_PATIENCE_S):
        return Client(self.address, token=token, timeout=timeout)

    def join(self, home, machine, *flags, read="own"):
        """Make a token, and join with it. The process's environment must point at the home. Return the token."""
        token = self.add_token(machine, read)
        token_file = self.folder / f"{machine}.token"
        token_file.write_text(token)
        done = home.run("hub", "join", self.address, "--token-file", token_file, *flags)
        assert done.returncode == 0, done.stderr
        return token

    def delete_indices(self):
        if self.cluster:
            node = self.cluster.split(",")[0]
            request = urllib.request.Request(f"{node}/{self.prefix}*", method="DELETE")
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            direct.open(request, timeout=_PATIENCE_S).close()


@contextmanager
def started_hub(folder, cluster="", **options):
    """Yield a running hub. Afterwards it is stopped, and its indices are deleted."""
    hub = Hub(folder, cluster, **options)
    try:
        hub.start()
        yield hub
    finally:
        hub.stop()
        hub.delete_indices()


def unique_name(stem="machine"):
    """Return a name for a machine on a hub that other tests share."""
    return f"{stem}-{uuid.uuid4().hex[:8]}"


def push(home):
    """Return once the hub has all that was written to a home that has joined it."""
    done = home.run("hub", "push")
    assert done.returncode == 0, done.stderr


def leave(home):
    done = home.run("hub", "leave")
    assert done.returncode == 0, done.stderr
