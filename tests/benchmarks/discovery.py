"""What a call spends on looking for the agents that are not installed."""

import statistics
import tempfile
import timeit
from pathlib import Path
from time import thread_time

from backtrail_service.readers import registry
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.known import sources_by_place
from tests.benchmarks.bench import limit_row

_RUNS = 300
_MOST_MS = 2
_PROJECT = "work/shop/src/cart"
_FOLDERS = (
    _PROJECT,
    "work/shop/.git",
    ".config/Code/User/globalStorage",
    ".local/share",
    ".local/state",
    *(f".config/program{number}" for number in range(30)),
    *(f".program{number}" for number in range(30)),
    "Documents",
    "Library/Application Support",
)
"""A home that is in use. In an empty one, a few looks would rule out most places."""


def measure():
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        for name in _FOLDERS:
            (home / name).mkdir(parents=True)
        variables = {"HOME": folder, "XDG_CONFIG_HOME": f"{folder}/.config", "XDG_DATA_HOME": f"{folder}/.local/share"}
        roots = registry.roots()

        def discover():
            caller = Caller.of(str(home / _PROJECT), variables)
            assert not list(sources_by_place(roots, caller, stored={}, quiet_since={}))

        taken = statistics.median(timeit.repeat(discover, timer=thread_time, number=1, repeat=_RUNS))
    agents = {root.agent for root in roots}
    limit_row(f"Looking for {len(agents)} absent agents, in each call: CPU", taken * 1000, _MOST_MS, "ms")
