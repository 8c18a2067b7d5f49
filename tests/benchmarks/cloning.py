"""A large home that is shaped like a small, real one: its Claude Code and Codex logs, many times over."""

import re
import tempfile
from hashlib import shake_128
from pathlib import Path

from tests.benchmarks import indexing
from tests.benchmarks.bench import limit_row, scratch_daemon

# What tells one session, message or request from another: the ends of UUIDs, and the ids of agents and of APIs.
_ID = re.compile(rb"(?<=-)[0-9a-f]{12}\b|(?<=\ba)[0-9a-f]{16}\b|(?:(?<=msg_)|(?<=req_)|(?<=toolu_)|(?<=resp_))\w+")


def with_other_ids(text, copy):
    return _ID.sub(lambda found: shake_128(b"%d %b" % (copy, found[0])).hexdigest(32)[: len(found[0])].encode(), text)


def write_clones(model, home, megabytes):
    """Return how many bytes were written."""
    paths = [path for folder in (".claude", ".codex") for path in (model / folder).rglob("*.jsonl")]
    assert paths, f"{model} has no logs of Claude Code or Codex"
    written = 0
    copy = 0
    while written < megabytes * 1_000_000:
        for path in paths:
            clone = home / with_other_ids(bytes(path.relative_to(model)), copy).decode()
            clone.parent.mkdir(parents=True, exist_ok=True)
            written += clone.write_bytes(with_other_ids(path.read_bytes(), copy))
        copy += 1
    return written


def measure(model, megabytes):
    with tempfile.TemporaryDirectory() as scratch:
        corpus = Path(scratch)
        truth = {"bytes": write_clones(model, corpus, megabytes)}
        parsing = indexing.parsing_seconds(corpus, truth["bytes"])
        with scratch_daemon(corpus) as home:
            indexing.measure(home, truth, parsing)
            home.matches("the", ranked=True, limit=1)
            indexing.await_cold_blocks(home)
            home.stop()
            share = sum(path.stat().st_size for path in home.data.rglob("*")) / truth["bytes"]
            limit_row("Store on disk, as a share of the logs", 100 * share, 24, "%")
