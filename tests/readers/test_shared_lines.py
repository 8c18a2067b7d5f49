"""Records that share a line keep their keys when reading resumes from a checkpoint."""

import json

from tests.support.logs import START_MS


def glued(*rows):
    """Return the rows as one line, as when a writer loses a line end."""
    return "".join(json.dumps(row) for row in rows).encode() + b"\n"


def test_kimi_counts_a_request_once_when_its_step_began_on_a_shared_line(home):
    def event(kind, **payload):
        return {"timestamp": START_MS / 1000, "message": {"type": kind, "payload": payload}}

    name = ".kimi/sessions/project/k1/wire.jsonl"
    status = event("StatusUpdate", token_usage={"input_other": 6, "output": 4}, message_id="r1")
    home.jsonl(name, [event("TurnBegin", user_input="Weigh the flour")])
    home.append(name, glued(event("StepBegin"), event("StepBegin")))
    home.append(name, [status])
    assert home.tokens() == (6, 4, 0, 0)
    home.append(name, [status])
    assert home.tokens() == (6, 4, 0, 0)


def test_codebuddy_keeps_one_copy_of_a_reply_on_a_shared_line(home):
    def row(kind, **fields):
        return {"type": kind, "sessionId": "b1", "cwd": "/work", "timestamp": START_MS, **fields}

    name = ".codebuddy/projects/p/b1.jsonl"
    home.jsonl(name, [row("message", role="user", content="Make tea")])
    home.append(
        name, glued(row("message", role="user", content="Green"), row("message", role="assistant", content="Yes"))
    )
    assert len(home.said()) == 3
    home.append(name, [row("function_call", callId="c1", name="Boil", arguments="{}")])
    texts = [text for _, part, text in home.said() if part == "message"]
    assert texts == ["Make tea", "Green", "Yes"]
