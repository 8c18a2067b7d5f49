"""Claude Code's copies of its requests are not parsed, and hide no row that shares their line."""

import json

import pytest

from backtrail_service.readers.families.claude_dumps import is_request_dump
from tests.support.logs import CLAUDE, at, claude

LOG = f"{CLAUDE}/s1.jsonl"
PROMPT = "You are an agent. " * 300


def compact(row):
    return json.dumps(row, separators=(",", ":")).encode()


def attachment(content, **more):
    opening = {"parentUuid": "u1", "isSidechain": False, "attachment": content}
    return compact({**opening, "type": "attachment", "uuid": "a1", "timestamp": at(1), **more, "sessionId": "s1"})


SHAPE = compact({"type": "api-request-shape", "sessionId": "s1", "shape": {"system": [{"text": PROMPT}]}})
SNAPSHOT = attachment({"type": "prompt_snapshot", "systemPrompt": [PROMPT]})
QUEUED = attachment({"type": "queued_command", "prompt": "And the tests"})
FIRST = compact(claude("user", "u1", "Fix the cart"))
each_dump = pytest.mark.parametrize("dump", [SHAPE, SNAPSHOT], ids=["shape", "snapshot"])


@each_dump
def test_a_whole_dump_is_known(dump):
    assert is_request_dump(dump + b"\n")


@each_dump
@pytest.mark.parametrize("other", [FIRST, QUEUED], ids=["prompt", "attachment"])
def test_a_dump_is_parsed_wherever_another_row_cuts_it_off(dump, other):
    cuts = range(1, len(dump) + 1)
    assert [cut for cut in cuts if is_request_dump(dump[:cut] + other + b"\n")] == []


@each_dump
def test_a_dump_with_zero_bytes_is_parsed(dump):
    assert not is_request_dump(dump[:1000] + bytes(512) + dump[2000:] + b"\n")


def test_a_snapshot_that_the_model_was_shown_is_parsed():
    shown = attachment({"type": "prompt_snapshot", "systemPrompt": [PROMPT]}, rendered=[{"content": "Be brief"}])
    assert not is_request_dump(shown + b"\n")


@each_dump
def test_rows_around_dumps_are_read(home, dump):
    home.jsonl(LOG, [claude("user", "u1", "Fix the cart")])
    home.append(LOG, dump + b"\n")
    assert len(home.said()) == 1
    home.append(LOG, dump[:4500] + QUEUED + b"\n")
    assert [text for _, _, text in home.said()] == ["Fix the cart", "And the tests"]
