"""What both engines make of deltas, and of a session that several machines hold."""

from contextlib import ExitStack, closing

import pytest

from backtrail.v1 import hub_pb2 as pb
from tests.support.bare_machines import BareMachine, logged_time, new_identity, said
from tests.support.hubs import unique_name
from tests.support.watching import added, take

ONE = said(1, "one")
TWO = said(2, "two")
SIX = said(3, "six")


class Pair:
    """Two machines, of which Ann has the lesser name, and a session that either may hold."""

    def __init__(self, ann, bob):
        self.ann = ann
        self.bob = bob
        self.session = new_identity()
        self._both = {"machines": [ann.name, bob.name], "fresh": True}

    def texts(self):
        return sorted(record.text for record in self.ann.client.records(**self._both))

    def listed(self):
        """Return the number of messages that each machine's copy is listed with."""
        return {each.machine.partition("-")[0]: each.messages for each in self.ann.client.sessions(**self._both)}

    def cursor(self):
        return self.ann.client.now(**self._both).finish().cursor

    def events(self, cursor, **options):
        return self.ann.client.watch(cursor=cursor, timeout=0, **self._both, **options)

    def totals(self):
        return self.ann.client.stats(**self._both).finish().totals


@pytest.fixture
def pair(hub):
    with ExitStack() as stack:
        ann = stack.enter_context(closing(BareMachine(hub, unique_name("ann"), read="all")))
        bob = stack.enter_context(closing(BareMachine(hub, unique_name("bob"))))
        yield Pair(ann, bob)


# Ann's records, Bob's, the texts that are found, and the listed copies.
COPIES = {
    "equal": ([ONE, TWO], [ONE, TWO], ["one", "two"], {"ann": 2}),
    "one is longer": ([ONE], [ONE, TWO], ["one", "two"], {"bob": 2}),
    "each went its own way": ([ONE, TWO], [ONE, SIX], ["one", "six", "two"], {"ann": 2, "bob": 1}),
    "one key, two texts": ([ONE], [said(1, "uno")], ["one", "uno"], {"ann": 1, "bob": 1}),
    "a borrowed digest": ([said(1, "uno", digest=ONE.digest)], [ONE], ["one", "uno"], {"ann": 1, "bob": 1}),
    "inherited on one": ([said(1, "one", inherited=True), TWO], [ONE, TWO], ["one", "two"], {"bob": 2}),
}


@pytest.mark.parametrize("is_ann_first", [True, False])
@pytest.mark.parametrize(("anns", "bobs", "texts", "listed"), COPIES.values(), ids=COPIES)
def test_what_copies_share_counts_once_in_either_order(pair, anns, bobs, texts, listed, is_ann_first):
    pushes = [(pair.ann, anns), (pair.bob, bobs)]
    for machine, records in pushes if is_ann_first else reversed(pushes):
        machine.push(pair.session, *records)
    assert pair.texts() == texts
    assert pair.listed() == listed
    assert [record.text for record in pair.bob.client.records()] == [record.text for record in bobs]


def test_a_copy_takes_the_place_of_an_erased_original(pair):
    pair.ann.push(pair.session, ONE, TWO)
    pair.bob.push(pair.session, ONE)
    pair.ann.erase(pair.session)
    assert pair.texts() == ["one"]
    assert pair.listed() == {"bob": 1}


def test_a_request_that_two_copies_hold_is_paid_once(pair):
    request = pb.PushedUsage(key=9, stamp=1, time=logged_time(1), model="m", tokens_out=5)
    pair.ann.push(pair.session, ONE, usage=[request])
    pair.bob.push(pair.session, ONE, usage=[request])
    assert pair.totals().tokens_out == 5
    pair.ann.push(pair.session, removed_usage=[9])
    assert pair.totals().tokens_out == 5
    pair.bob.push(pair.session, removed_usage=[9])
    assert pair.totals().tokens_out == 0


@pytest.mark.parametrize("scope", [{}, {"sessions": "s"}])
def test_a_watcher_hears_once_of_each_record_while_copies_take_turns_to_grow(pair, scope):
    pair.ann.push(pair.session, ONE)
    start = pair.cursor()
    heard = []
    cursor = start
    for machine, record in ((pair.bob, ONE), (pair.bob, TWO), (pair.ann, TWO), (pair.ann, SIX), (pair.bob, SIX)):
        machine.push(pair.session, record)
        events = pair.events(cursor, **scope)
        heard += take(events)
        cursor = events.cursor
    assert heard == added("two", "six")
    assert take(pair.events(start, **scope)) == heard


def test_a_delta_that_comes_twice_or_on_another_base_changes_nothing(pair):
    pair.ann.push(pair.session, ONE)
    cursor = pair.cursor()
    first_part = pair.ann.delta(pair.session, TWO, is_last=False)
    last_part = pair.ann.delta(pair.session, SIX)
    assert pair.ann.send(first_part, first_part, last_part, last_part) == [1, 1, 2, 2]
    assert pair.ann.send(pair.ann.delta(pair.session, said(4, "ten"), base=1)) == [2]
    assert take(pair.events(cursor)) == added("two", "six")
    assert pair.totals().messages == 3


def test_only_a_new_change_number_is_an_event(pair):
    call = {"role": "assistant", "part": "tool_call", "tool": "Bash", "command": "make"}
    pair.ann.push(pair.session, said(1, "make", **call), TWO, SIX)
    cursor = pair.cursor()
    settled = said(1, "make", **call, status="failed", exit_code=2)
    pair.ann.push(pair.session, settled, said(2, "TWO", change=4), removed=[pb.RecordSlot(key=3)])
    assert sorted(take(pair.events(cursor))) == [("removed", ""), ("replaced", "TWO")]
    assert [run.exit_code for run in pair.ann.client.commands(machines=pair.ann.name)] == [2]
    assert pair.totals().messages == 2
