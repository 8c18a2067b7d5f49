"""A hub whose parts die or are cut off while machines keep writing.

With `--opensearch URL` it uses that cluster, and kills no node.
"""

from collections import Counter
from contextlib import ExitStack, closing

import pytest

from tests.conftest import clean_environment, short_folder
from tests.support.cluster import Cluster
from tests.support.relay import Fault
from tests.survival.fleet import Fleet, Traffic, until

pytestmark = pytest.mark.timeout(1500)

on_both_engines = pytest.mark.parametrize("engine_kind", ["sqlite", "opensearch"])
BACKLOG = 1500
"""Messages enough for a push of several deltas."""


@pytest.fixture(scope="module")
def cluster(pytestconfig):
    if pytestconfig.getoption("--opensearch"):
        yield None
        return
    with Cluster(nodes=3) as cluster:
        yield cluster


def running_fleet(node_urls):
    with short_folder() as folder, clean_environment(folder, folder / "data"), ExitStack() as stack:
        yield Fleet(folder, node_urls, stack)


@pytest.fixture
def engine_kind():
    return "opensearch"


@pytest.fixture(scope="module")
def sqlite_fleet():
    yield from running_fleet([])


@pytest.fixture(scope="module")
def opensearch_fleet(cluster, pytestconfig):
    url = cluster.url if cluster else pytestconfig.getoption("--opensearch")
    yield from running_fleet(url.split(","))


@pytest.fixture
def fleet(request, engine_kind):
    fleet = request.getfixturevalue(f"{engine_kind}_fleet")
    yield fleet
    fleet.repair()


@pytest.fixture
def traffic(fleet):
    """Both machines are writing, and the watcher has heard from each."""
    with closing(Traffic(fleet)) as traffic:
        for machine in fleet.machines:
            traffic.is_heard_from(machine)
        yield traffic


def assert_each_came_once(traffic):
    texts = traffic.finish()
    assert traffic.stored() == Counter(texts)
    assert Counter(traffic.heard) == Counter(("added", text) for text in texts)


def start_a_long_push(traffic, machine):
    """Return when the first of a backlog has reached the watcher, so that the rest may be on its way."""
    heard = len(traffic.heard)
    traffic.write(machine, BACKLOG, padding=300)
    until(lambda: len(traffic.heard) > heard + 50)


@on_both_engines
def test_what_a_killed_gateway_acknowledged_is_kept(fleet, traffic):
    ann = fleet.machines[0]
    acknowledged = traffic.acknowledged(ann)
    fleet.gateways[0].kill()
    ann.link.cut()  # so that the machine cannot make up for a loss
    fleet.gateways[0].start()
    assert set(acknowledged) <= set(traffic.stored())
    ann.link.mend()
    assert_each_came_once(traffic)


@on_both_engines
def test_a_gateway_that_is_killed_during_a_push_doubles_nothing(fleet, traffic):
    ann = fleet.machines[0]
    start_a_long_push(traffic, ann)
    fleet.gateways[0].kill()
    traffic.goes_on(ann)
    if len(fleet.gateways) == 1:
        fleet.gateways[0].start()
    assert_each_came_once(traffic)


@on_both_engines
def test_a_killed_pusher_goes_on_where_the_hub_is(fleet, traffic):
    ann = fleet.machines[0]
    start_a_long_push(traffic, ann)
    ann.kill()
    traffic.goes_on(ann)
    ann.start()
    assert_each_came_once(traffic)


@on_both_engines
def test_a_machine_that_was_offline_catches_up(fleet, traffic):
    ann, bob = fleet.machines
    for fault in Fault:
        ann.link.cut(fault)
        until(lambda: ann.link.failures)
        traffic.goes_on(ann)
        traffic.is_heard_from(bob)
        ann.link.mend()
        traffic.is_heard_from(ann)
    assert_each_came_once(traffic)


def test_a_gateway_that_was_cut_off_from_the_cluster_doubles_nothing(fleet, traffic):
    ann, bob = fleet.machines
    for fault in Fault:
        for link in fleet.cluster_links:
            if fault is Fault.LOST_ANSWERS:
                link.lose_answers_after(b"-records/_bulk")
            else:
                link.cut(fault)
        until(lambda: any(link.failures for link in fleet.cluster_links))
        traffic.goes_on(ann)
        assert set(traffic.acknowledged(bob)) <= set(traffic.stored())
        for link in fleet.cluster_links:
            link.mend()
        traffic.is_heard_from(ann)
    assert_each_came_once(traffic)


def test_what_a_killed_node_acknowledged_is_kept_and_the_others_go_on(cluster, fleet, traffic):
    if cluster is None:
        pytest.skip("the cluster is not this test's own")
    ann, bob = fleet.machines
    cluster.wait("green")
    shards = cluster.nodes[0].request("GET", f"/_cat/shards/{fleet.gateways[0].prefix}-records*?format=json")
    fullest = max((shard for shard in shards if shard["prirep"] == "p"), key=lambda shard: int(shard["docs"] or 0))
    (victim,) = [node for node in cluster.nodes if node.folder.name == fullest["node"]]
    acknowledged = traffic.acknowledged(bob)
    bob.link.cut()  # so that the machine cannot make up for a loss
    start_a_long_push(traffic, ann)
    victim.kill()
    try:
        traffic.is_heard_from(ann)
        assert set(acknowledged) <= set(traffic.stored())
        bob.link.mend()
        traffic.is_heard_from(bob)
    finally:
        victim.start()
        cluster.wait("green")
    assert_each_came_once(traffic)
