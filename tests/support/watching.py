"""Helpers for tests that follow logs as they change."""

from itertools import islice

from tests.support.logs import (
    CLAUDE,
    claude,
)

LOG = f"{CLAUDE}/s1.jsonl"


def says(*words):
    return [claude("user", word, word) for word in words]


def take(events, count=None):
    return [(event.change, event.record.text) for event in islice(events, count)]


def added(*words):
    return [("added", word) for word in words]


def cursor_now(engine, **options):
    return engine.client.now(**options).finish().cursor


def since(engine, cursor, *query, **options):
    return take(engine.client.watch(*query, cursor=cursor, timeout=0, **options))
