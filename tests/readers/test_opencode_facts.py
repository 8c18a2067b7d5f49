"""What opencode's database tells of calls and states."""

import pytest

from tests.support.facts import call_outcomes, standing
from tests.support.logs import OPENCODE, OPENCODE_SCHEMA, START_MS

REJECTED = "The user rejected permission to use this specific tool call"
CORRECTED = f"{REJECTED} with the following feedback: use a brush"
API_ERROR = {"name": "APIError", "data": {"message": "Too busy"}}


def tool(status, name="bash", **state):
    arguments = {"command": "make"} if name == "bash" else {"questions": [{"question": "Which wick?"}]}
    return {"type": "tool", "tool": name, "state": {"status": status, "input": arguments, **state}}


def lay(home, reply, parts):
    home.database(
        OPENCODE,
        OPENCODE_SCHEMA,
        session=[("ses_a", None, "/work/shop", "Wicks", START_MS)],
        message=[
            ("q", "ses_a", START_MS + 1, 1, {"role": "user"}),
            ("r", "ses_a", START_MS + 2, 1, {"role": "assistant", **reply}),
        ],
        part=[
            ("p", "q", "ses_a", 1, {"type": "text", "text": "Trim the wicks"}),
            *((f"p{n}", "r", "ses_a", 1, part | {"callID": f"c{n}"}) for n, part in enumerate(parts)),
        ],
    )


def test_each_tool_part_tells_how_its_call_ended(home):
    cases = [
        (tool("completed", output="no rule", metadata={"exit": 2}), ("failed", 2)),
        (tool("completed", output="", metadata={"exit": 0}), ("succeeded", 0)),
        (tool("completed", output="User aborted the command", metadata={"exit": None}), ("interrupted", None)),
        (tool("completed", output="an early release"), ("", None)),
        (tool("error", error=f"{REJECTED}."), ("declined", None)),
        (tool("error", error="Tool execution aborted"), ("interrupted", None)),
        (tool("error", error="No such folder"), ("failed", None)),
        (tool("running"), ("", None)),
    ]
    lay(home, {}, [part for part, _ in cases])
    assert call_outcomes(home) == [expected for _, expected in cases]


@pytest.mark.parametrize(
    ("reply", "parts", "expected"),
    [
        ({"error": API_ERROR}, [], ("error", "Too busy")),
        ({"error": {"name": "MessageAbortedError"}}, [], ("interrupted", "")),
        ({"finish": "tool-calls"}, [tool("error", error=f"{REJECTED}.")], ("interrupted", "")),
        (
            {"finish": "tool-calls"},
            [tool("error", error=CORRECTED)],
            ("working", ""),
        ),
        ({}, [tool("running", "question")], ("asking", "Which wick?")),
        ({"finish": "tool-calls"}, [tool("completed", "question", output="The short one")], ("working", "")),
    ],
)
def test_the_last_reply_tells_the_state(home, reply, parts, expected):
    lay(home, reply, parts)
    assert standing(home, "ses_a") == expected


def test_the_transcript_shows_why_a_turn_failed(home):
    lay(home, {"error": API_ERROR}, [])
    assert home.search("too busy") == ["Too busy"]
