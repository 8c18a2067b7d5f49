"""A hub's answers equal the union of its machines' masked answers, whatever happens to their logs."""

import json
from collections import Counter
from contextlib import ExitStack
from functools import partial
from itertools import zip_longest
from operator import attrgetter

import pytest
from google.protobuf.json_format import MessageToDict
from hypothesis import settings

from backtrail import daemon
from tests.conftest import short_folder
from tests.hub.histories import REPLY_TOKENS, SECRET, History, Machine
from tests.support.hubs import leave, push, unique_name

MACHINES = ("ann", "bob", "cid")
ROUNDS = 3
SEARCHES = {
    "a literal": {"query": "OTTER her"},
    "a folded literal": {"query": "straße"},
    "two characters": {"query": "灰度"},
    "a regex": {"query": r"port \d+ (caf|retry)", "regex": True},
    "words": {"query": "badger", "words": ["CAFÉ"]},
    "a part of a secret": {"query": SECRET[4:]},
}


def pytest_generate_tests(metafunc):
    """Try two histories, or ten with `--hypothesis-profile=thorough`."""
    metafunc.parametrize("seed", range(settings().max_examples // 50))


@pytest.fixture(scope="module")
def data_folders():
    """Each machine's daemon serves all the histories."""
    with short_folder() as folder:
        yield {name: folder / name for name in MACHINES}
        for name in MACHINES:
            daemon.stop(str(folder / name))


@pytest.fixture
def machines(hub, data_folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        machines = [Machine(unique_name(name), tmp_path / name, data) for name, data in data_folders.items()]
        for machine in machines:
            machine.path.mkdir()
            with machine.active():
                hub.join(machine, machine.name)
            stack.callback(retire, machine)
        yield machines


def retire(machine):
    with machine.active():
        leave(machine)
    machine.disconnect()


def comparable(value):
    """Leave out the machine, and what a hub may not know exactly: a log's size, and a pointer's digest."""
    if isinstance(value, list):
        return list(map(comparable, value))
    if not isinstance(value, dict):
        return value
    kept = {name: comparable(each) for name, each in value.items() if name not in ("machine", "size")}
    if "pointer" in kept:
        kept["pointer"] = kept["pointer"].partition("@")[0]
    return kept


def documents(messages):
    return sorted((comparable(MessageToDict(message)) for message in messages), key=partial(json.dumps, sort_keys=True))


def answers(client, **scope):
    """Ask every question. Each answer is a list of documents."""
    scope["fresh"] = True
    stats = client.stats(by="model", **scope).finish()
    stats.sources.sort(key=attrgetter("key"))  # a hub does not know a machine's order of precedence
    found = {
        "records": client.records(**scope),
        "sessions": client.sessions(limit=0, **scope),
        "stats": [stats],
        "commands": client.commands(limit=0, **scope),
        "tools": client.tools(**scope),
    }
    for name, search in SEARCHES.items():
        found[name] = client.search(**search, limit=0, outside_secrets=True, **scope)
    return {question: documents(messages) for question, messages in found.items()}


def record_names(records):
    """Name records in a way that does not depend on which machine's copy they come from."""
    return Counter((each["session"], each["time"], each["part"], each["text"]) for each in records)


def union(counters):
    """Return each thing as often as the machine that has it most often."""
    joined = Counter()
    for counter in counters:
        joined |= counter
    return joined


def check_union(of_hub, of_machines):
    def check(question, names):
        assert names(of_hub[question]) == union(names(each[question]) for each in of_machines), question

    check("records", record_names)
    check("sessions", lambda sessions: Counter({each["session"] for each in sessions}))
    check("commands", lambda runs: Counter({(each["command"], each["status"]) for each in runs}))
    for search in SEARCHES:
        check(search, lambda matches: record_names(each["record"] for each in matches))

    # Counts cannot be joined, so they are worked out from the records, which are now known to be right.
    records = of_hub["records"]
    messages = [each for each in records if each.get("counted")]
    replies = {each["time"] + each["session"] for each in messages if is_reply_of_claude(each)}
    calls = Counter(each["meta"]["tool"] for each in records if each["part"] == "tool_call")
    (stats,) = of_hub["stats"]
    assert stats["totals"]["messages"] == len(messages)
    assert stats["roles"] == Counter(each["role"] for each in messages)
    assert int(stats["totals"]["tokensOut"]) == REPLY_TOKENS * len(replies)
    assert sum(each.get("messages", 0) for each in of_hub["sessions"]) == len(messages)
    assert {each["name"]: int(each["count"]) for each in of_hub["tools"]} == calls


def is_reply_of_claude(record):
    return record["agent"] == "claude" and record["role"] == "assistant"


@pytest.mark.timeout(600)
def test_a_hubs_answers_are_the_union_of_its_machines(hub, machines, seed):
    history = History(seed, machines, prefix=unique_name("id"))
    with hub.client(hub.add_token(unique_name("reader"), read="all")) as reader:
        for _ in range(ROUNDS):
            history.play_round()
            of_machines = []
            for machine in machines:
                with machine.active():
                    of_machines.append(answers(machine.client))
                    push(machine)
            for machine, expected in zip(machines, of_machines, strict=True):
                found = answers(reader, machines=machine.name)
                for question in expected:
                    for ours, theirs in zip_longest(found[question], expected[question]):
                        assert ours == theirs, question
            of_hub = answers(reader, machines=[machine.name for machine in machines])
            check_union(of_hub, of_machines)
            assert SECRET not in repr(of_hub)
    assert of_hub["a literal"], "the history is too poor to test a search"
