"""A real OpenSearch cluster on loopback, for tests and the benchmark.

    with Cluster(nodes=3) as cluster:  # free ports and a scratch folder
        cluster.nodes[0].kill()
        cluster.nodes[0].start()
        cluster.wait()

`python -m tests.support.cluster start` leaves one running until `stop`. The nodes have no authentication.
"""

import argparse
import contextlib
import fcntl
import http.client
import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Self

PACKAGE = "opensearch=3.5.0"
TOOLS = Path(__file__).resolve().parents[2] / ".tools"
PREFIX = TOOLS / "opensearch"
HOME_IN_PREFIX = "libexec/opensearch"
PATIENCE_SECONDS = 600
SMALL_HEAP = "512m"

LOGGING = """\
appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = [%d{ISO8601}][%-5p][%c{1.}] %m%n
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
"""


def install() -> None:
    """Install OpenSearch from conda-forge, unless it is there."""
    TOOLS.mkdir(exist_ok=True)
    with (TOOLS / "opensearch.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (PREFIX / HOME_IN_PREFIX / "bin" / "opensearch").exists():
            if not shutil.which("micromamba"):
                sys.exit("OpenSearch is installed with micromamba, which is not on the PATH.")
            command = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(PREFIX.resolve())]
            subprocess.run([*command, "--override-channels", "--channel", "conda-forge", PACKAGE], check=True)
        (PREFIX / HOME_IN_PREFIX / "plugins").mkdir(exist_ok=True)


def _as_node_user() -> dict[str, Any]:
    """Return the arguments with which `subprocess` runs a node. OpenSearch refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _hand_over(folder: Path) -> None:
    """Make a folder and all in it the node's own."""
    if account := _as_node_user():
        for path in [folder, *folder.rglob("*")]:
            os.chown(path, account["user"], account["group"])


def _reachable_prefix(scratch: Path) -> Path:
    """Return the installation, or a copy in `scratch` if the node's user may not enter the checkout."""
    prefix = PREFIX.resolve()
    probe = ["test", "-x", str(prefix / HOME_IN_PREFIX / "bin" / "opensearch")]
    if subprocess.run(probe, cwd="/", check=False, **_as_node_user()).returncode == 0:
        return prefix
    copy = scratch / "prefix"
    shutil.copytree(prefix, copy, symlinks=True)
    _hand_over(copy)
    return copy


def _free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


class Node:
    """One OpenSearch process. Its ports and data outlive a kill."""

    def __init__(self, folder: Path, prefix: Path, port: int) -> None:
        self.folder = folder
        self.prefix = prefix
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self.data = folder / "data"
        self.log = folder / "node.log"
        self.process: subprocess.Popen[bytes] | None = None

    def configure(self, settings: dict[str, object], jvm_options: list[str]) -> None:
        config = self.folder / "config"
        config.mkdir(parents=True)
        (self.folder / "tmp").mkdir()
        own = {"http.port": self.port, "path.data": str(self.data), "path.logs": str(self.folder / "logs")}
        (config / "opensearch.yml").write_text(json.dumps(settings | own, indent=2))
        (config / "jvm.options").write_text("\n".join([*jvm_options, f"-Djava.io.tmpdir={self.folder / 'tmp'}", ""]))
        (config / "log4j2.properties").write_text(LOGGING)
        _hand_over(self.folder)

    def start(self) -> None:
        """Start the process. `Cluster.wait` waits until it serves."""
        environment = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(self.folder),
            "JAVA_HOME": str(self.prefix / "lib" / "jvm"),
            "OPENSEARCH_PATH_CONF": str(self.folder / "config"),
            "OPENSEARCH_TMPDIR": str(self.folder / "tmp"),
        }
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [self.prefix / HOME_IN_PREFIX / "bin" / "opensearch"],
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **_as_node_user(),
            )

    def kill(self) -> None:
        """End the process with SIGKILL, if it runs."""
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        self.process = None

    def request(self, method: str, path: str, body: object = None) -> Any:
        """Send a request to the node, and return its JSON answer whatever its status."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)) as link:
            content = None if body is None else json.dumps(body)
            link.request(method, path, content, {"Content-Type": "application/json"})
            return json.loads(link.getresponse().read())


class Cluster:
    """Nodes in a scratch folder. With `for_speed`, Java optimises fully, which pays only in a long run."""

    def __init__(self, nodes: int = 1, heap: str = SMALL_HEAP, port: int = 0, for_speed: bool = False) -> None:
        install()
        # Root's own temporary folder may be closed to the node's user.
        parent = "/tmp" if _as_node_user() else None
        self.folder = Path(tempfile.mkdtemp(prefix="backtrail-cluster-", dir=parent))
        _hand_over(self.folder)
        prefix = _reachable_prefix(self.folder)
        ports = _free_ports(2 * nodes)
        transport_ports = ports[:nodes]
        http_ports = range(port, port + nodes) if port else ports[nodes:]
        names = [f"node{number}" for number in range(nodes)]
        settings: dict[str, object] = {
            "cluster.name": self.folder.name,
            "network.host": "127.0.0.1",
            "discovery.seed_hosts": [f"127.0.0.1:{each}" for each in transport_ports],
            "cluster.initial_cluster_manager_nodes": names,
            "cluster.routing.allocation.disk.threshold_enabled": False,
            # A node that waits for a core on a loaded machine is not dead. A killed one is noticed by its socket.
            "cluster.fault_detection.follower_check.timeout": "60s",
            "cluster.fault_detection.leader_check.timeout": "60s",
            "indices.breaker.total.use_real_memory": False,
        }
        self.nodes = []
        for name, http_port, transport_port in zip(names, http_ports, transport_ports, strict=True):
            node = Node(self.folder / name, prefix, http_port)
            own = {"node.name": name, "transport.port": transport_port}
            node.configure(settings | own, _jvm_options(heap, for_speed))
            self.nodes.append(node)

    @property
    def url(self) -> str:
        """The value for BACKTRAIL_OPENSEARCH."""
        return ",".join(node.url for node in self.nodes)

    def wait(self, status: str = "yellow") -> None:
        """Wait until the nodes that were started form a cluster, with at least this health."""
        running = [node for node in self.nodes if node.process]
        path = f"/_cluster/health?wait_for_status={status}&wait_for_nodes={len(running)}&timeout=2s"
        path += "&cluster_manager_timeout=2s"
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            with contextlib.suppress(OSError, http.client.HTTPException):
                if all(node.request("GET", path).get("timed_out") is False for node in running):
                    return
            for node in running:
                has_ended = node.process and node.process.poll() is not None
                if has_ended or time.monotonic() > deadline:
                    raise RuntimeError(f"OpenSearch did not come up:\n{node.log.read_text()[-4000:]}")
            time.sleep(0.25)

    def start(self) -> None:
        try:
            for node in self.nodes:
                node.start()
            self.wait()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        """End the nodes, and delete their data."""
        for node in self.nodes:
            node.kill()
        shutil.rmtree(self.folder)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _jvm_options(heap: str, for_speed: bool) -> list[str]:
    options = [f"-Xms{heap}", f"-Xmx{heap}", "-XX:-AlwaysPreTouch", "-javaagent:agent/opensearch-agent.jar"]
    if for_speed:
        return [*options, "-XX:+UseParallelGC", "--add-modules=jdk.incubator.vector"]
    return [*options, "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]


def _start_detached(note: Path, options: argparse.Namespace) -> None:
    if note.exists():
        sys.exit(f"A cluster was started on port {options.port} before. Run `make cluster-stop` first.")
    cluster = Cluster(nodes=options.nodes, heap=options.heap, port=options.port, for_speed=options.for_speed)
    cluster.start()
    pids = [node.process.pid for node in cluster.nodes if node.process]
    note.write_text(json.dumps({"folder": str(cluster.folder), "pids": pids}))
    print(f"BACKTRAIL_OPENSEARCH={cluster.url}")


def _stop_detached(note: Path) -> None:
    if not note.exists():
        return
    started = json.loads(note.read_text())
    for pid in started["pids"]:
        # After a reboot the id may be another process's.
        command = subprocess.run(["ps", "-ww", "-o", "args=", "-p", str(pid)], capture_output=True, check=False)
        if os.fsencode(started["folder"]) in command.stdout:
            os.kill(pid, signal.SIGKILL)
    shutil.rmtree(started["folder"], ignore_errors=True)
    note.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description="Run OpenSearch on loopback. Stopping it deletes its data.")
    parser.add_argument("action", choices=["install", "start", "stop"])
    parser.add_argument("--nodes", type=int, default=1)
    parser.add_argument("--port", type=int, default=9200, help="the first node's; the others follow it")
    parser.add_argument("--heap", default=SMALL_HEAP)
    parser.add_argument("--for-speed", action="store_true", help="start more slowly, and then run faster")
    options = parser.parse_args()
    note = TOOLS / f"cluster-{options.port}.json"
    if options.action == "install":
        install()
    elif options.action == "start":
        _start_detached(note, options)
    else:
        _stop_detached(note)


if __name__ == "__main__":
    main()
