"""The data folder is a small file system that only the daemon sees, filled and freed from outside."""

import random
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from backtrail import BacktrailError, Client
from backtrail.home import Announcement
from tests.support.harness import PROGRAM, eventually
from tests.support.logs import CLAUDE, claude
from tests.survival.hardship import require

SMALL_DISK = ("unshare", "--user", "--map-root-user", "--mount", "sh", "-c")
MOUNT = 'mkdir -p "$BACKTRAIL_HOME" && mount -t tmpfs -o size=16m none "$BACKTRAIL_HOME"'
FILL = 'cat /dev/zero >"$BACKTRAIL_HOME/ballast" 2>/dev/null'


@pytest.fixture(autouse=True)
def namespaces(own):
    require(*SMALL_DISK, MOUNT)


def test_a_full_disk_is_named_and_nothing_is_lost_once_there_is_room(own):
    own.jsonl(f"{CLAUDE}/old.jsonl", [claude("user", "u", "lamp before", session="old")])
    with subprocess.Popen([*SMALL_DISK, f'{MOUNT} && exec "$0" serve', PROGRAM], stderr=subprocess.DEVNULL) as server:
        try:
            data = Path(f"/proc/{server.pid}/root{own.data}")
            eventually(lambda: Announcement.read(str(data)))
            own._client = Client(f"unix://{data}/daemon.sock")
            assert own.search("lamp") == ["lamp before"]
            # At its start the daemon tidies, which frees space, and only then makes the ranked index.
            eventually((data / "ranked.db").exists)
            assert len(own.matches("lamp", ranked=True)) == 1
            with suppress(OSError):
                (data / "ballast").write_bytes(bytes(16 << 20))
            # A WAL that a reader kept from being truncated is used again, so the log must outgrow it.
            room = (data / "store.db-wal").stat().st_size
            noise = random.Random(1).randbytes(room + 100_000).hex()
            own.jsonl(f"{CLAUDE}/new.jsonl", [claude("user", "v", "lamp after", 1), claude("user", "w", noise)])
            assert own.search("lamp") == ["lamp before"]
            assert ["is the disk full?" in reason for reason in own.skipped().values()] == [True]
            with pytest.raises(BacktrailError, match="is the disk full") as failure:
                own.client.memory.write(noise[:500])
            assert failure.value.code == "RESOURCE_EXHAUSTED"

            (data / "ballast").unlink()
            assert own.search("lamp") == ["lamp after", "lamp before"]
            assert own.skipped() == {}
            assert len(own.matches("lamp", ranked=True)) == 2
            own.client.memory.write("there is room again")
            assert [check.name for check in own.client.diagnose(deep=True) if check.status == "fault"] == []
        finally:
            server.terminate()


def test_a_daemon_that_cannot_start_on_a_full_disk_says_why(own):
    done = subprocess.run([*SMALL_DISK, f'{MOUNT}; {FILL}; "$0" search lamp', PROGRAM], capture_output=True, text=True)
    assert done.returncode == 4, done.stderr
    assert "disk" in done.stderr
    assert "full" in done.stderr
