import json

from tests.support.logs import START_MS

WIRE = ".kimi-code/sessions/p/s/agents/main/wire.jsonl"


def fragment(text):
    event = {"type": "content.part", "part": {"type": "text", "text": text}}
    return {"type": "context.append_loop_event", "event": event, "time": START_MS + 1}


def test_a_reply_that_begins_on_a_glued_line_stays_one_message_as_it_grows(home):
    prompt = {"type": "turn.prompt", "input": "Weave", "origin": {"kind": "user"}, "time": START_MS}
    home.write(WIRE, json.dumps(prompt) + json.dumps(fragment("Woven")) + "\n")
    assert home.search("Woven") == ["Woven"]
    home.append(WIRE, [fragment(" in blue")])
    assert home.search("Woven") == ["Woven in blue"]
