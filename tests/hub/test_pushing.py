"""A machine that has joined a hub keeps it up to date."""

from tests.support.harness import eventually
from tests.support.hubs import push, unique_name
from tests.support.logs import CLAUDE, claude, claude_reply

LOG = f"{CLAUDE}/s1.jsonl"


def texts(client, **options):
    return [record.text for record in client.records(fresh=True, **options)]


def test_appends_reach_the_hub_unasked_and_after_a_restart(own, hub):
    own.jsonl(LOG, [claude("user", "u1", "one"), claude_reply("a1", "two", 1)])
    token = hub.join(own, unique_name())
    push(own)
    with hub.client(token) as there:
        assert texts(there) == ["one", "two"]
        own.append(LOG, [claude("user", "u2", "three", 2)])
        eventually(lambda: texts(there) == ["one", "two", "three"])
        own.stop()
        own.append(LOG, [claude_reply("a2", "four", 3)])
        own.client.locate()
        eventually(lambda: texts(there) == ["one", "two", "three", "four"])
