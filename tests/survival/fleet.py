"""A hub with real machines that keep writing, and a watcher that changes gateways. Each link can be cut."""

import itertools
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager

import psutil

from backtrail import BacktrailError, daemon
from tests.conftest import clean_environment
from tests.support.harness import Home, eventually
from tests.support.hubs import Hub, unique_name
from tests.support.logs import CLAUDE, claude
from tests.support.relay import Relay
from tests.survival.hardship import has_ended

PATIENCE_S = 400
_WRITE_EVERY_S = 0.2
_WATCH_S = 2
_MESSAGES_A_SESSION = 15
_PASSING = ("UNAVAILABLE", "CANCELLED", "DEADLINE_EXCEEDED")


def until(test):
    return eventually(test, PATIENCE_S)


def _port(address):
    return int(address.rpartition(":")[2])


class Machine:
    """A home with a daemon of its own, which reaches the first of the gateways that is up."""

    def __init__(self, folder, gateways):
        self.name = folder.name
        self.home = Home(folder / "home", folder / "data")
        (self.home.path / CLAUDE).mkdir(parents=True)
        self.link = Relay(*(_port(gateway.address) for gateway in gateways))
        self._daemon = None

    def join(self, token):
        self.start()
        token_file = self.home.write("token", token)
        done = self._run("hub", "join", self.link.address, "--token-file", token_file)
        assert done.returncode == 0, done.stderr

    def start(self):
        with clean_environment(self.home.path, self.home.data):
            self._daemon = psutil.Process(daemon.ensure(str(self.home.data)).pid)

    def kill(self):
        if self._daemon and not has_ended(self._daemon):
            self._daemon.kill()
            until(lambda: has_ended(self._daemon))

    def push(self):
        """Return once the hub has acknowledged all that is written."""
        until(lambda: self._run("hub", "push").returncode == 0)

    def _run(self, *arguments):
        with clean_environment(self.home.path, self.home.data):
            return self.home.run(*arguments, cwd=self.home.path)


class Fleet:
    """Two machines, and a hub: two gateways over a cluster's nodes, or without nodes one process on SQLite."""

    def __init__(self, folder, node_urls, stack):
        self.cluster_links = [Relay(_port(url)) for url in node_urls]
        """Between the first gateway and each node."""
        for link in self.cluster_links:
            stack.callback(link.close)
        first = Hub(folder / "first", ",".join(f"http://{link.address}" for link in self.cluster_links))
        self.gateways = [first]
        if node_urls:
            self.gateways.append(Hub(folder / "second", ",".join(node_urls), first.prefix))
            stack.callback(self.gateways[-1].delete_indices)
        for gateway in self.gateways:
            stack.callback(gateway.kill)
            gateway.start()
        self.token = first.add_token("reader", read="all")
        self.machines = [Machine(folder / "ann", self.gateways), Machine(folder / "bob", self.gateways[::-1])]
        for machine in self.machines:
            stack.callback(machine.link.close)
            stack.callback(machine.kill)
            machine.join(first.add_token(machine.name))

    def ask(self, question):
        """Return what a function makes of a client of the last gateway that is up, once it can answer."""
        gateway = [each for each in self.gateways if each.process][-1]

        def answers():
            with _if_reachable(), gateway.client(self.token) as client:
                return [question(client)]

        return until(answers)[0]

    def repair(self):
        """Start what was killed, and make each machine connect anew, and so to its own first gateway."""
        for link in self.cluster_links:
            link.mend()
        for gateway in self.gateways:
            if not gateway.process:
                gateway.start()
        for machine in self.machines:
            machine.link.mend()
            machine.start()


class Traffic:
    """What the machines write during one test, and what a watcher hears of it. Each message's text is unique."""

    def __init__(self, fleet):
        self.written = {machine: [] for machine in fleet.machines}
        self.heard = []
        """The change and the text of each event."""
        self._fleet = fleet
        self._label = unique_name("said")
        self._numbers = itertools.count()
        self._cursor = fleet.ask(lambda client: client.now(fresh=True).finish().cursor)
        self._writing = _Loop(self._write_everywhere, _WRITE_EVERY_S)
        self._turns = itertools.cycle(fleet.gateways)
        self._watching = _Loop(self._watch_next_gateway, _WRITE_EVERY_S)

    def write(self, machine, count=1, padding=0):
        """Append messages. New sessions begin now and then, but one call's messages are all in one."""
        written = self.written[machine]
        session = f"{self._label}-{machine.name}-{len(written) // _MESSAGES_A_SESSION}"
        texts = [f"{self._label} {machine.name} {next(self._numbers)}" for _ in range(count)]
        rows = [claude("user", text, text + "\n" + "filler " * padding, session=session) for text in texts]
        machine.home.append(f"{CLAUDE}/{session}.jsonl", rows)
        written += texts

    def goes_on(self, machine, count=5):
        """Wait until a machine has written more."""
        goal = len(self.written[machine]) + count
        until(lambda: len(self.written[machine]) >= goal)

    def is_heard_from(self, machine):
        """Wait until the watcher has a message that the machine has yet to write."""
        self.goes_on(machine, 1)
        latest = self.written[machine][-1]
        until(lambda: self._has_heard([latest]))

    def acknowledged(self, machine):
        """Return messages that the hub has acknowledged."""
        texts = list(self.written[machine])
        machine.push()
        return texts

    def stored(self):
        """Return how often the hub has each message."""
        records = self._fleet.ask(lambda client: list(client.records(fresh=True)))
        return Counter(_text(record) for record in records if record.text.startswith(self._label))

    def finish(self):
        """Stop writing, and wait until the watcher has heard all, without asking any machine to push."""
        self._writing.stop()
        texts = [text for written in self.written.values() for text in written]
        until(lambda: self._has_heard(texts))
        for machine in self._fleet.machines:
            machine.push()
        self._watching.stop()
        self._fleet.ask(lambda client: client.now(fresh=True).finish())
        self._fleet.ask(lambda client: self._watch(client, seconds=0))  # for any event that comes twice
        return texts

    def close(self):
        with ExitStack() as stack:
            stack.callback(self._watching.stop)
            stack.callback(self._writing.stop)

    def _has_heard(self, texts):
        self._watching.check()
        return set(texts) <= {text for _, text in self.heard}

    def _write_everywhere(self):
        for machine in self.written:
            self.write(machine)

    def _watch_next_gateway(self):
        with _if_reachable(), next(self._turns).client(self._fleet.token) as client:
            self._watch(client, _WATCH_S)

    def _watch(self, client, seconds):
        watch = client.watch(cursor=self._cursor, timeout=seconds)
        try:
            for event in watch:
                if self._label in event.record.session:
                    self.heard.append((event.change, _text(event.record)))
        finally:
            self._cursor = watch.cursor


class _Loop:
    """Calls a function again and again in a thread. Its error is raised in the test."""

    def __init__(self, step, pause):
        self._stopping = threading.Event()
        self._error = None
        self._thread = threading.Thread(target=self._run, args=(step, pause), daemon=True)
        self._thread.start()

    def check(self):
        if self._error:
            raise self._error

    def stop(self):
        self._stopping.set()
        self._thread.join()
        self.check()

    def _run(self, step, pause):
        try:
            while not self._stopping.wait(pause):
                step()
        except Exception as error:
            self._error = error


@contextmanager
def _if_reachable():
    try:
        yield
    except BacktrailError as error:
        if error.code not in _PASSING:
            raise


def _text(record):
    return record.text.partition("\n")[0]
