"""`why` and `commands --failed` on a corpus, beside ripgrep's search for the file's name."""

from pathlib import Path

from tests.benchmarks.bench import median_seconds, ratio_row, ripgrep, scratch_daemon

_TIMES_FASTER = 2
_SHOWN = 50  # as on the command line


def measure(corpus, truth):
    """Index the corpus, and print only these rows."""
    with scratch_daemon(corpus) as home:
        home.matches("wait for the ranked index too", ranked=True, limit=1)
        print_rows(home.client, corpus, truth)


def print_rows(client, corpus, truth):
    """Print the rows, given a client of a daemon that has indexed the corpus."""
    file = Path(truth["edited_most"])

    def why():
        lines = list(client.why(file))
        assert any(line.origin.pointer for line in lines)

    def failed_commands():
        runs = list(client.commands(failed=True, grouped=True, limit=_SHOWN))
        assert any(run.fixed_by for run in runs)

    rg = median_seconds(ripgrep(corpus, file.name, False), 5)
    ratio_row("`why`, of the file that was edited most", median_seconds(why, 15), "rg", rg, _TIMES_FASTER)
    ratio_row(
        "`commands --failed`, first 50 with their fixes", median_seconds(failed_commands, 15), "rg", rg, _TIMES_FASTER
    )
