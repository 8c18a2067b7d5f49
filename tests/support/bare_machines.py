"""Machines without logs or a daemon, which push the deltas that a test makes up."""

import random
import zlib

import grpc

from backtrail.v1 import hub_pb2 as pb
from backtrail.v1.hub_pb2_grpc import HubServiceStub
from tests.support.logs import START_MS, at

SOURCE = pb.PushedSource(name="claude", kind="session", format="jsonl", path="/logs", agent="claude", default_on=True)


def new_identity():
    """Return an identity that no other test has used on a shared hub."""
    return random.SystemRandom().getrandbits(62) + 1


def logged_time(second):
    return pb.LoggedTime(written=at(second), instant=START_MS + 1000 * second)


def said(key, text, **fields):
    """Return a user's message. Its place, time and change number go by its key."""
    usual = {"place": key, "change": key, "number": -1, "role": "user", "part": "message", "counted": True}
    usual["digest"] = zlib.crc32(text.encode()) << 31
    record = pb.PushedRecord(key=key, text=text, time=logged_time(key), **usual | fields)
    record.stamp = zlib.crc32(record.SerializeToString(deterministic=True))
    return record


def first_delta(identity, *records, **fields):
    """Return a new session, which is called `s`."""
    key = f"{identity:x}"
    head = pb.SessionHead(source=SOURCE, identity=identity, name="s", native_id="s", agent="claude", path=key)
    return pb.SessionDelta(records=records, **{"key": key, "revision": 1, "is_last": True, "head": head} | fields)


class BareMachine:
    def __init__(self, hub, name, read="own"):
        self.name = name
        token = hub.add_token(name, read)
        self.client = hub.client(token)
        self._metadata = [("authorization", f"Bearer {token}")]
        self._channel = grpc.insecure_channel(hub.address, [("grpc.enable_http_proxy", 0)])
        self._stub = HubServiceStub(self._channel)
        self._revisions = {}

    def close(self):
        self.client.close()
        self._channel.close()

    def delta(self, identity, *records, **fields):
        """Return the next change to the session that has this identity."""
        base = self._revisions.get(f"{identity:x}", 0)
        return first_delta(identity, *records, **{"base": base, "revision": base + 1} | fields)

    def send(self, *deltas, erasures=()):
        """Push one request. Return the revision after each delta."""
        request = pb.PushRequest(deltas=deltas, erasures=erasures)
        (response,) = self._stub.Push(iter([request]), metadata=self._metadata, wait_for_ready=True, timeout=120)
        for delta, revision in zip(deltas, response.revisions, strict=True):
            self._revisions[delta.key] = revision
        return list(response.revisions)

    def push(self, identity, *records, **fields):
        self.send(self.delta(identity, *records, **fields))

    def erase(self, identity):
        self.send(erasures=[f"{identity:x}"])
        self._revisions.pop(f"{identity:x}", None)
