"""Daemons that run under constraints. BACKTRAIL_FULL=1 selects the long form of these tests."""

import os
import subprocess

import psutil
import pytest

from backtrail import daemon
from tests.support.harness import PROGRAM

FULL = os.environ.get("BACKTRAIL_FULL") == "1"  # read on import, since the fixtures clear the environment


def require(*wrapper):
    """Skips the test where this command cannot run another."""
    if subprocess.run(["sh", "-c", '"$@"', "sh", *wrapper, "true"], capture_output=True).returncode:
        pytest.skip(f"this system cannot run {' '.join(wrapper)}")


def start(home, *wrapper):
    """The daemon's process, started through a command such as `prlimit`."""
    if wrapper:
        require(*wrapper)
        subprocess.run([*wrapper, PROGRAM, "daemon", "start"], check=True, capture_output=True)
    return psutil.Process(daemon.ensure(str(home.data)).pid)


def start_unprivileged(home):
    """Root reads whatever a file's mode says, unless it gives that right up."""
    return start(home, *(("setpriv", "--bounding-set=-dac_override,-dac_read_search") if os.getuid() == 0 else ()))


def is_busy(process):
    try:
        return process.status() == psutil.STATUS_RUNNING
    except psutil.NoSuchProcess:
        return False


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
