"""Counting a session's tokens, which each release logs in its own way."""

from abc import ABC
from dataclasses import dataclass, field

from backtrail_service.readers.agents.copilot_cli.common import request_key, usage_of
from backtrail_service.readers.agents.copilot_cli.unfinished_runs import requests_beside
from backtrail_service.readers.base import LineReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_count, as_row, as_text, dig
from backtrail_service.records import Message, Usage

_COUNTERS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_OUTPUT = _COUNTERS.index("outputTokens")


@dataclass
class TokenCountingReader(LineReader, ABC):
    """Counts each token once, from usage records or else from replies, shutdown totals and the database.

    A run lasts from the session's start or a resume until a shutdown.
    """

    model: str = ""
    requests: int = 0
    """How many usage records there were. Logs without any give only output and totals."""
    run_output: int = 0
    """Output tokens already counted from the replies of this run."""
    totals: dict[str, list[int]] = field(default_factory=dict)
    """By model, as of the last shutdown."""
    run_start: int = 0
    """The instant of the last resume or shutdown."""
    is_running: bool = False
    """Something was said since then."""
    killed_runs: list[list[int]] = field(default_factory=list)
    """The start and end of each run that never shut down."""
    run_stored: dict[str, list[int]] = field(default_factory=dict)
    """By model, the tokens of this run that were already counted from the database."""
    replies_omit_output: bool = False

    def spend_record(self, data: Row, message: Message, out: Transcript) -> None:
        self.requests += 1
        counters = _counters(data.get("usage"))
        model = as_text(dig(data, "usage", "model")) or self.model
        out.spend(usage_of(request_key(self.requests, counters), message.time, model, counters))

    def spend_reply(self, data: Row, message: Message, model: str, out: Transcript) -> None:
        """Count a reply's output, unless the log has usage records."""
        if not self.requests:
            output = as_count(data.get("outputTokens"))
            self.run_output += output
            self.replies_omit_output = "outputTokens" not in data and not self.run_output
            out.spend(Usage(message.key, message.time, model, tokens_out=output, copyable=True))

    def resume_run(self, instant: int) -> None:
        if self.is_running:  # a run that crashed is in no total
            self.killed_runs.append([self.run_start, instant])
        self._begin_run(instant)

    def spend_unfinished_runs(self, log: Log, out: Transcript) -> None:
        """Count from the database what no shutdown has summed up."""
        if self.requests or not (self.is_running or self.killed_runs):
            return
        open_run: dict[str, list[int]] = {}
        for request in requests_beside(log, out.session.native_id):
            instant = request.time.instant
            is_in_open_run = self.is_running and instant >= self.run_start
            is_in_killed_run = any(start <= instant < end for start, end in self.killed_runs)
            if request.is_compaction or not (is_in_open_run or is_in_killed_run):  # the log has these
                continue
            counters = list(request.counters)
            if not self.replies_omit_output:
                counters[_OUTPUT] = 0
            out.spend(usage_of(request.key, request.time, request.model, counters))
            if is_in_open_run:
                so_far = open_run.get(request.model, [0] * len(_COUNTERS))
                open_run[request.model] = [sum(pair) for pair in zip(so_far, counters, strict=True)]
        self.run_stored |= open_run

    def _begin_run(self, instant: int) -> None:
        self.run_start = instant
        self.is_running = False
        self.run_output = 0
        self.run_stored = {}

    def spend_compaction(self, spent: Row, event: Message, out: Transcript) -> None:
        if "inputTokens" in spent:
            counters = _counters(spent)
        else:  # older releases have other names, and no cache writes
            counters = [as_count(spent.get(name)) for name in ("input", "output", "cachedInput")]
            counters.append(0)
        model = as_text(spent.get("model")) or self.model
        out.spend(usage_of(request_key(0, counters), event.time, model, counters))

    def spend_totals(self, metrics: Row, event: Message, out: Transcript) -> None:
        """Count what a shutdown's totals have gained, less what was counted from replies and the database."""
        before = self.totals
        self.totals = {model: _counters(dig(metric, "usage")) for model, metric in metrics.items()}
        growth = [now - then for now, then in zip(_summed(self.totals), _summed(before), strict=True)]
        if min(growth) < 0 or growth[_OUTPUT] < self.run_output:  # some releases start from zero on every run
            before = {}
        current_model_first = sorted(self.totals, key=lambda model: model != self.model)
        for model in current_model_first:
            grown = _less(self.totals[model], before.get(model))
            counted = min(grown[_OUTPUT], self.run_output)
            grown[_OUTPUT] -= counted
            self.run_output -= counted
            rest = _less(grown, self.run_stored.get(model))
            out.spend(usage_of(f"{event.key} {model}", event.time, model, rest))
        self._begin_run(event.time.instant)


def _counters(usage: object) -> list[int]:
    return [as_count(as_row(usage).get(name)) for name in _COUNTERS]


def _less(counters: list[int], known: list[int] | None) -> list[int]:
    """Return each counter less its known share, and never below 0."""
    if known is None:
        return list(counters)
    return [max(total - share, 0) for total, share in zip(counters, known, strict=True)]


def _summed(totals: dict[str, list[int]]) -> list[int]:
    return [sum(counters[column] for counters in totals.values()) for column in range(len(_COUNTERS))]
