import json

import pytest

from backtrail_service.facts import Edit, EditKind
from backtrail_service.readers.agents.antigravity import TranscriptReader
from tests.support.facts import call_outcomes, outputs, standing
from tests.support.logs import at
from tests.support.one_agent import edits_read

ROOT = ".gemini/antigravity-cli"
ID = "0a0a0a0a-0000-4000-8000-000000000001"
LOGS = f"{ROOT}/brain/{ID}/.system_generated/logs"
SETTINGS = (
    "<USER_SETTINGS_CHANGE>\nThe user changed setting `Model Selection` from None to G 3.5.\n</USER_SETTINGS_CHANGE>"
)
TIMES = f"Created At: {at(0)}\nCompleted At: {at(1)}\n\n\t\t\t\t"


def step(index, kind, content="", source="MODEL", **more):
    head = {"step_index": index, "source": source, "type": kind, "status": "DONE", "created_at": at(index)}
    return head | {"content": content} | more


def call(name, **arguments):
    return {"name": name, "args": {key: json.dumps(value) for key, value in arguments.items()}}


CALLS = [
    call("replace_file_content", TargetFile="/w/kiln.py", TargetContent="900", ReplacementContent="1200"),
    call("run_command", CommandLine="fire"),
]
STEPS = [
    step(0, "USER_INPUT", f"<USER_REQUEST>\nHeat the kiln\n</USER_REQUEST>\n{SETTINGS}", "USER_EXPLICIT"),
    step(1, "CONVERSATION_HISTORY", source="SYSTEM"),
    step(2, "PLANNER_RESPONSE", thinking="Hm", tool_calls=CALLS),
    step(3, "RUN_COMMAND", f"{TIMES}The command failed with exit code: 3\n\t\t\t\tOutput:\n\t\t\t\tno gas"),
    step(4, "CODE_ACTION", "Changed"),
    step(5, "PLANNER_RESPONSE", "It is cold"),
    step(6, "CHECKPOINT", "Kiln work", "SYSTEM"),
]


def lay_transcript(home):
    home.jsonl(f"{ROOT}/history.jsonl", [{"display": "Heat the kiln", "workspace": "/w", "conversationId": ID}])
    home.jsonl(f"{LOGS}/transcript.jsonl", STEPS)


@pytest.mark.slow
def test_a_transcript_gives_its_records_and_facts(home):
    lay_transcript(home)
    said = home.said()
    assert said[:3] == [
        ("user", "message", "Heat the kiln"),
        ("user", "injected", SETTINGS),
        ("assistant", "reasoning", "Hm"),
    ]
    assert said[4] == ("assistant", "tool_call", "CommandLine: fire")
    assert said[-2:] == [("assistant", "message", "It is cold"), ("system", "summary", "Kiln work")]
    assert call_outcomes(home) == [("succeeded", None), ("failed", 3)]
    assert outputs(home) == ["no gas", "Changed"]
    session = home.sessions()[ID]
    assert session.cwd == "/w"
    assert session.model == "G 3.5"
    assert session.resume == f"agy --conversation {ID}"
    assert standing(home, ID) == ("done", "")


def test_an_edit_is_known_in_either_encoding_unless_it_was_cut(home):
    chunks = [{"TargetContent": "1", "ReplacementContent": "2", "AllowMultiple": True}]
    calls = [
        call("multi_replace_file_content", TargetFile="a.py", ReplacementChunks=chunks),
        {"name": "write_to_file", "args": {"TargetFile": "b.json", "CodeContent": '"glaze"'}},
        {"name": "write_to_file", "args": {"TargetFile": '"c.py"', "CodeContent": '"x =\n<truncated 90 bytes>'}},
    ]
    path = home.jsonl("transcript.jsonl", [step(0, "PLANNER_RESPONSE", tool_calls=calls)])
    assert edits_read(path, TranscriptReader) == [
        Edit("a.py", EditKind.REPLACE, "1", "2", everywhere=True),
        Edit("b.json", EditKind.WRITE, new='"glaze"'),
    ]


def test_only_the_fullest_form_is_read_and_a_conversation_without_a_transcript_is_reported(home):
    home.jsonl(f"{LOGS}/transcript.jsonl", [step(0, "PLANNER_RESPONSE", "Cut")])
    home.jsonl(f"{LOGS}/transcript_full.jsonl", [step(0, "PLANNER_RESPONSE", "Whole")])
    home.write(f"{ROOT}/conversations/{ID}.pb", b"\x01\x02")
    home.write(f"{ROOT}/conversations/0b0b0b0b-0000-2.pb", b"\x01\x02")
    home.database(f"{ROOT}/conversations/0c0c0c0c-0000-3.db", "CREATE TABLE steps(id, text)", steps=[(1, "Raw")])
    assert home.said() == [("assistant", "message", "Whole")]
    skipped = home.skipped()
    assert set(skipped) == {"0b0b0b0b-0000-2.pb", "0c0c0c0c-0000-3.db"}
    assert all("unreadable" in reason for reason in skipped.values())
