"""What a hub uses of its hosts: memory, processor time and disk."""

import json
import threading
import time
import urllib.request
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil


class ProcessorTime(NamedTuple):
    gateway_s: float
    cluster_s: float


class Memory(NamedTuple):
    resident_mb: float
    own_mb: float
    """Without the pages of mapped files, which the system takes back when it needs them."""


def processor_time(hub):
    gateway_s = 0.0
    for process in _family(hub):
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            gateway_s += times.user + times.system + times.children_user + times.children_system
    nodes = _ask(hub, "_nodes/stats/process")["nodes"].values() if hub.cluster else ()
    return ProcessorTime(gateway_s, sum(node["process"]["cpu"]["total_in_millis"] for node in nodes) / 1000)


def disk_bytes(hub):
    """Without what does not grow with the logs, such as a write-ahead log, and without replicas."""
    if hub.cluster:
        return _index_figures(hub)["store"]["size_in_bytes"]
    return sum(path.stat().st_size for path in hub.files.rglob("*") if path.is_file() and path.suffix != ".db-wal")


def wait_for_merges(hub):
    """Wait until a cluster has written all that it was given in its lasting form."""
    if hub.cluster:
        _ask(hub, f"{hub.prefix}*/_flush", "POST")
        while _index_figures(hub)["merges"]["current"]:
            time.sleep(1)
        _ask(hub, f"{hub.prefix}*/_flush?force=true", "POST")


@contextmanager
def memory_samples(hub):
    """Yield a list that grows by what the gateway and its workers hold, in MB, five times a second."""
    samples = []
    ended = threading.Event()

    def sample():
        while not ended.wait(0.2):
            samples.append(_memory(hub))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield samples
    finally:
        ended.set()
        sampler.join()


def _memory(hub):
    infos = []
    for process in _family(hub):
        with suppress(psutil.NoSuchProcess):
            infos.append(process.memory_info())
    return Memory(sum(each.rss for each in infos) / 1e6, sum(each.rss - each.shared for each in infos) / 1e6)


def _family(hub):
    gateway = psutil.Process(hub.process.pid)
    return [gateway, *gateway.children()]


def _index_figures(hub):
    return _ask(hub, f"{hub.prefix}*/_stats/store,merge")["_all"]["primaries"]


def _ask(hub, path, method="GET"):
    request = urllib.request.Request(f"{hub.cluster.split(',')[0]}/{path}", method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.load(response)
