"""Random things that happen to the logs of several machines."""

import json
import random
from contextlib import contextmanager

from tests.conftest import clean_environment
from tests.support.cli import call_main
from tests.support.harness import Home
from tests.support.logs import (
    CLAUDE,
    CODEX,
    claude,
    claude_reply,
    codex_header,
    codex_says,
    text,
    tool_result,
    tool_use,
)

WORDS = ("otter", "heron", "badger", "Straße", "灰度", "retry_budget", "port 8080", "café")
SECRET = "hunter2marzipan"
REPLY_TOKENS = 5
"""The output of each of Claude's replies."""


class Machine(Home):
    """A home among several in one process. Use it only `with machine.active()`."""

    def __init__(self, name, path, data):
        super().__init__(path, data, run_cli=call_main)
        self.name = name
        self.logs = []
        """The names of those that its agents may still write to."""

    @contextmanager
    def active(self):
        with clean_environment(self.path, self.data):
            yield self

    def rows(self, log):
        return [json.loads(line) for line in (self.path / log).read_text().splitlines()]

    def add_log(self, log, rows):
        self.jsonl(log, rows)
        if log not in self.logs:
            self.logs.append(log)


def session_of(log):
    return log.rpartition("/")[2].removesuffix(".jsonl")


class History:
    """Each message has a time of its own, by which a test knows it on any machine. Ids begin with `prefix`."""

    def __init__(self, seed, machines, prefix):
        self._rng = random.Random(seed)
        self._machines = machines
        self._prefix = prefix
        self._clock = 0
        self._synced = set()
        for machine in machines:
            self.begin(machine, None)

    def play_round(self):
        """Let each kind of thing happen at least once, in any order and on any machine."""
        deeds = [self.begin, self.begin_codex, self.fork, self.delegate, self.rewrite, self.lose_beginning]
        deeds += [self.delete, self.purge, self.sync, self.sync, *[self.append] * 6]
        self._rng.shuffle(deeds)
        for deed in deeds:
            machine = self._rng.choice(self._machines)
            with machine.active():
                if not machine.logs:
                    self.begin(machine, None)
                deed(machine, self._rng.choice(machine.logs))
                if self._rng.random() < 0.5:  # else the daemon may find several changes at once
                    machine.stats()

    def begin(self, machine, _):
        session = self._new_id()
        machine.add_log(f"{CLAUDE}/{session}.jsonl", self._turn(session) + self._turn(session))

    def begin_codex(self, machine, _):
        session = self._new_id()
        rows = [codex_header(session, self._tick())]
        rows += [codex_says(role, self._words(), self._tick()) for role in ("user", "assistant")]
        machine.jsonl(f"{CODEX}/rollout-{session}.jsonl", rows)

    def append(self, machine, log):
        """Go on with a session, best with one that another machine has too."""
        log = self._rng.choice([each for each in machine.logs if each in self._synced] or [log])
        machine.append(log, self._turn(session_of(log)))

    def fork(self, machine, log):
        session = self._new_id()
        copied = [row | {"sessionId": session} for row in machine.rows(log)]
        machine.add_log(f"{CLAUDE}/{session}.jsonl", copied + self._turn(session))

    def delegate(self, machine, log):
        agent = self._new_id()
        rows = [row | {"isSidechain": True, "agentId": agent} for row in self._turn(session_of(log))]
        machine.jsonl(f"{log.removesuffix('.jsonl')}/subagents/agent-{agent}.jsonl", rows)

    def rewrite(self, machine, log):
        rows = machine.rows(log)
        self._rng.choice(_prompts(rows))["message"]["content"] = self._words()
        machine.jsonl(log, rows)

    def lose_beginning(self, machine, log):
        machine.stats()
        rows = machine.rows(log)
        machine.jsonl(log, rows[rows.index(_prompts(rows)[-1]) :])

    def delete(self, machine, log):
        machine.stats()
        machine.logs.remove(log)
        (machine.path / log).unlink()

    def purge(self, machine, log):
        machine.logs.remove(log)
        machine.client.purge(sessions=session_of(log), fresh=True)

    def sync(self, machine, log):
        other = self._rng.choice([each for each in self._machines if each is not machine])
        if log in other.logs or not (other.path / log).exists():  # else it was purged there
            other.add_log(log, machine.rows(log))
            self._synced.add(log)

    def _turn(self, session):
        rows = [claude("user", self._new_id(), self._words(), self._tick(), session)]
        if self._rng.random() < 0.7:
            call = self._new_id()
            use = self._rng.choice(
                [
                    tool_use(call, command=f"grep {self._words()}"),
                    tool_use(call, "Write", file_path="/work/shop/a.py", content=self._words()),
                ]
            )
            result = tool_result(call, self._words()) | {"is_error": self._rng.random() < 0.3}
            rows.append(self._reply(session, [text(self._words()), use], stop="tool_use"))
            rows.append(claude("user", self._new_id(), [result], self._tick(), session))
        return [*rows, self._reply(session, self._words(), stop="end_turn")]

    def _reply(self, session, content, stop):
        return claude_reply(self._new_id(), content, self._tick(), output=REPLY_TOKENS, stop=stop, session=session)

    def _words(self):
        words = self._rng.choices(WORDS, k=3)
        if self._rng.random() < 0.25:
            words.append(f"password={SECRET}")
        return " ".join(words)

    def _new_id(self):
        return f"{self._prefix}-{self._tick():08}"

    def _tick(self):
        self._clock += 1000  # so that a history spans several days
        return self._clock


def _prompts(rows):
    return [row for row in rows if isinstance(row["message"]["content"], str)]
