"""`make bench`: prints a Markdown table of backtrail's figures beside those of its peers."""

import argparse
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.benchmarks import (
    cloning,
    databases,
    discovery,
    folders,
    growing,
    happenings,
    hub,
    meaning,
    memory,
    searching,
    starting,
    web,
)
from tests.benchmarks.bench import limit_row, row
from tests.benchmarks.corpus import write_corpus
from tests.support.hubs import ENGINES


@contextmanager
def corpus_of(options):
    """Yield the corpus's folder, and what was planted in it."""
    if not shutil.which("rg"):
        sys.exit("The benchmark needs ripgrep on the PATH.")
    with tempfile.TemporaryDirectory() as scratch:
        home = (options.corpus or Path(scratch)).resolve()
        yield home, write_corpus(home, options.mb, options.text)


def corpus_part(options):
    with corpus_of(options) as (home, truth):
        searching.measure(home, truth, not options.no_peers, rests=not options.no_rest)


def happenings_part(options):
    with corpus_of(options) as (home, truth):
        happenings.measure(home, truth)


def hub_part(options):
    with corpus_of(options) as (home, truth):
        hub.measure(home, truth, options)


def web_part(options):
    with corpus_of(options) as (home, _):
        web.measure(home)


def meaning_part(options):
    if not options.stories or not options.models:
        sys.exit("The part `meaning` needs --stories and --models.")
    with corpus_of(options) as (home, _):
        meaning.measure(home, options.stories, options.models.resolve())


def clones_part(options):
    if not options.like:
        sys.exit("The part `clones` needs --like.")
    cloning.measure(options.like, options.mb)


def memory_part():
    figures = memory.measure()
    for call, what, limit in (
        ("write", "write, with its duplicate check", 20),
        ("search", "search for four words", 20),
        ("search_matching_all", "search for the eight commonest words", None),
    ):
        limit_row(f"Among 10,000 memories, {what}: p50", figures[f"{call}_p50_ms"], limit, "ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts",
        nargs="*",
        default=["corpus", "memory", "start-up"],
        help="also: happenings, hub, web, meaning, large-file, appends, folders, sessions, clones, "
        "databases, discovery",
    )
    parser.add_argument("--mb", type=int, default=1000, help="the corpus's size")
    parser.add_argument("--corpus", type=Path, help="keep the corpus in this folder, and reuse it")
    parser.add_argument("--text", type=Path, help="fill the logs from the text files under this folder")
    parser.add_argument("--no-peers", action="store_true", help="leave out agentsview and ccusage")
    parser.add_argument("--no-rest", action="store_true", help="leave out the idle daemon, which takes three minutes")
    parser.add_argument("--like", type=Path, help="for clones: the home whose logs are repeated under other ids")
    parser.add_argument("--stories", type=Path, help="for meaning: a JSON file of sessions and questions to plant")
    parser.add_argument("--models", type=Path, help="for meaning: a folder of installed models")
    parser.add_argument("--engine", choices=ENGINES, default="sqlite", help="for hub: what it stores in")
    parser.add_argument("--copies", type=int, default=1, help="for hub: push the corpus so often, as other sessions")
    parser.add_argument("--opensearch", metavar="URL", help="for hub: use this running cluster, and start no node")
    parser.add_argument("--heap", default="2g", help="for hub: the heap of the node that it starts")
    options = parser.parse_args()
    parts = {
        "corpus": lambda: corpus_part(options),
        "happenings": lambda: happenings_part(options),
        "hub": lambda: hub_part(options),
        "web": lambda: web_part(options),
        "meaning": lambda: meaning_part(options),
        "memory": memory_part,
        "start-up": starting.measure,
        "large-file": growing.one_large_file,
        "appends": growing.many_appends,
        "folders": folders.measure,
        "discovery": discovery.measure,
        "databases": databases.measure,
        "sessions": folders.many_sessions,
        "clones": lambda: clones_part(options),
    }
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"no part is called {min(unknown)}; choose from {', '.join(parts)}")
    print("| Measure | backtrail | Peer | Target | Met |\n|---|---|---|---|---|")
    psutil.cpu_times_percent()
    for name in options.parts:
        parts[name]()
    shares = psutil.cpu_times_percent()
    if stolen := getattr(shares, "steal", 0):
        row("This machine: processor time that its host took away", f"{stolen / (100 - shares.idle):.0%}")


main()
