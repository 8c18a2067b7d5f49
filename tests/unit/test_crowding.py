from contextlib import ExitStack

from backtrail_service.store.exact.crowding import Crowding


def at_once(crowding, count):
    """Begin this many pages, and end them. Return how many were sent to workers."""
    with ExitStack() as pages:
        return sum(pages.enter_context(crowding.page()) for _ in range(count))


def test_one_search_after_another_stays_in_the_daemon():
    crowding = Crowding(clock=lambda: 0)
    assert sum(at_once(crowding, 1) for _ in range(1000)) == 0


def test_bursts_with_pauses_between_them_start_no_worker():
    now = 0
    crowding = Crowding(clock=lambda: now)
    for _ in range(20):
        now += 2
        assert at_once(crowding, 32) == 0


def test_a_lasting_crowd_goes_to_workers_and_a_lone_search_after_it_does_not():
    crowding = Crowding(clock=lambda: 0)
    assert [at_once(crowding, 32) for _ in range(4)] == [0, 0, 26, 30]
    assert at_once(crowding, 1) == 0
