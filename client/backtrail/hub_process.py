"""Finding a hub that runs under this home, and starting a short-lived one when none does."""

import glob
import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from backtrail import daemon, home, sandbox
from backtrail.errors import BacktrailError

COMMAND = (*daemon.COMMAND, "hub")
PROCESSES_FOLDER = "run"
_ANNOUNCEMENT_FILE = "process.json"
_START_TIMEOUT_S = 120
_POLL_S = 0.02


class RunningHub(NamedTuple):
    """What a hub writes once it answers."""

    pid: int
    address: str
    """Of its owner's socket."""
    socket: str
    listen: str
    """Empty for a short-lived one."""
    cluster: str
    """As `chosen_cluster` gives it."""

    @contextmanager
    def announced(self, own_folder: str) -> Iterator[None]:
        path = os.path.join(own_folder, _ANNOUNCEMENT_FILE)
        with open(path, "w") as file:
            json.dump(self._asdict(), file)
        try:
            yield
        finally:
            with suppress(FileNotFoundError):
                os.remove(path)


def folder() -> str:
    """Return the folder of the hub's own files."""
    return os.path.join(home.data_dir(), "hub")


def chosen_cluster() -> str:
    """Return a digest of the OpenSearch addresses and prefix that the variables name; empty for SQLite."""
    addresses = os.environ.get("BACKTRAIL_OPENSEARCH")
    if not addresses:
        return ""
    prefix = os.environ.get("BACKTRAIL_OPENSEARCH_PREFIX", "")
    return hashlib.sha256(os.fsencode(f"{addresses} {prefix}")).hexdigest()[:8]


def running() -> list[RunningHub]:
    """Return the hubs that answer under this home."""
    found = []
    for path in glob.glob(os.path.join(glob.escape(folder()), PROCESSES_FOLDER, "*", _ANNOUNCEMENT_FILE)):
        with suppress(OSError, ValueError, TypeError), open(path, "rb") as file:
            found.append(RunningHub(**json.load(file)))
    return [hub for hub in found if sandbox.is_listening(hub.socket)]


@contextmanager
def owner_address() -> Iterator[str]:
    """Yield the address of the hub's own socket, with a hub started for the while if none runs."""
    if lasting := _lasting_hub():
        yield lasting.address
        return
    import subprocess

    # It ends when its input is closed, even if this process is killed.
    with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        deadline = time.monotonic() + _START_TIMEOUT_S
        while not (started := [hub for hub in running() if hub.pid == process.pid]):
            if process.poll() is not None:
                lasting = _lasting_hub()  # one may have started meanwhile, and taken the lock
                if lasting is None:
                    complaint = process.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]
                    raise BacktrailError(f"the hub did not start: {complaint.removeprefix('backtrail: ')}")
                started = [lasting]
                break
            if time.monotonic() > deadline:
                process.kill()
                raise BacktrailError(f"the hub did not start in {_START_TIMEOUT_S} s; see its log in {folder()}")
            time.sleep(_POLL_S)
        yield started[0].address


def _lasting_hub() -> RunningHub | None:
    """Return a hub with the storage that the variables name. If they name none, the only storage in use will do."""
    by_cluster = {hub.cluster: hub for hub in running() if hub.listen}
    cluster = chosen_cluster()
    if cluster or cluster in by_cluster:
        return by_cluster.get(cluster)
    if len(by_cluster) > 1:
        raise BacktrailError(
            "gateways to several clusters run here; name one with BACKTRAIL_OPENSEARCH", "FAILED_PRECONDITION"
        )
    return next(iter(by_cluster.values()), None)
