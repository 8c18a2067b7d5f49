"""A worktree for each task: the same sessions in one project folder, and in a folder each."""

import tempfile
import time

from tests.benchmarks.bench import cpu_seconds, duration, row, scratch_daemon, whole_cli_row
from tests.support.logs import claude, claude_reply

_CALLS = 10
_IDLE_S = 10
_MOST_TIMES = 3


def cpu_of(home, call, runs=1):
    before = cpu_seconds(home)
    for _ in range(runs):
        call()
    return (cpu_seconds(home) - before) / runs


def write_sessions(home, sessions, folders):
    for number in range(sessions):
        name = f"s{number}"
        question = claude("user", f"u{number}", f"fix the build of task {number}", number, session=name)
        answer = claude_reply(f"a{number}", f"task {number} builds again", number, session=name)
        home.jsonl(f".claude/projects/-work-task{number % folders}/{name}.jsonl", [question, answer])


def costs(sessions, folders):
    """CPU seconds, by what they were spent on."""
    with tempfile.TemporaryDirectory() as scratch, scratch_daemon(scratch) as home:
        home.run("daemon", "start")
        write_sessions(home, sessions, folders)

        def search(fresh):
            assert len(home.matches("task 7 builds", fresh=fresh)) == 1

        found = {"first index": cpu_of(home, lambda: search(fresh=True))}
        assert home.stats().totals.sessions == sessions
        found["a fresh search"] = cpu_of(home, lambda: search(fresh=True), _CALLS)
        found["a search that trusts file events"] = cpu_of(home, lambda: search(fresh=False), 10 * _CALLS)
        found["fresh stats"] = cpu_of(home, home.stats, _CALLS)
        with home.client.watch(timeout=_IDLE_S + 5):
            time.sleep(1)
            found[f"{_IDLE_S} s of an idle tail"] = cpu_of(home, lambda: time.sleep(_IDLE_S))
        return found


def measure(sessions=5000):
    together = costs(sessions, folders=1)
    apart = costs(sessions, folders=sessions)
    for what, cost in apart.items():
        times = cost / together[what]
        row(
            f"{sessions:,} sessions in a project folder each, {what}: CPU",
            duration(cost),
            f"in one folder {duration(together[what])}: {times:.2g}×",
            f"≤ {_MOST_TIMES}×",
            times <= _MOST_TIMES,
        )


def many_sessions(sessions=50_000):
    with tempfile.TemporaryDirectory() as scratch, scratch_daemon(scratch) as home:
        write_sessions(home, sessions, folders=100)
        assert home.stats().totals.sessions == sessions
        home.matches("task", ranked=True, limit=1)  # the ranked index would else be built meanwhile
        whole_cli_row(f"Whole CLI process, rare phrase, on {sessions:,} sessions", "search", "task 7 builds")
