"""The session store of Vibe 3."""

import os

import pytest

from tests.support.facts import call_outcomes, standing
from tests.support.logs import START_MS, at, text
from tests.support.rereading import SECRET, is_stored

STORE = ".vibe/logs/session/unified"
FOLDER = os.path.abspath("/work/pot")
JOURNAL = "journal/2.jsonl"
TOKENS = {"inputTokens": 100, "cachedInputTokens": 30, "outputTokens": 7}


def entry(kind, key, second, **more):
    time = START_MS + second * 1000
    return {"type": kind, "id": key, "turnId": "t", "createdAt": time, "updatedAt": time, **more}


def says(key, role, words, second, **more):
    return entry("message", key, second, role=role, content=[text(words)], **more)


def effect(key, second, tool, arguments, status, **state):
    detail = {"toolName": f"file_system.{tool}", "input": arguments}
    return entry("effect", key, second, detail=detail, state={"status": status, **state})


def command(key, second, code):
    output = {"structured_content": {"stdout": "hot\n", "stderr": "", "returncode": code}}
    return effect(key, second, "bash", {"command": "boil"}, "completed", output=output)


def state(status="completed", parent=None, **turn):
    session = {"title": "Soup", "tokenUsage": TOKENS, "parentSessionId": parent}
    return {"session": session, "latestTurn": {"id": "t", "status": status, **turn}}


def delta(*changes):
    return {"type": "projection_delta", "payload": {"watermark": 1, "delta": list(changes)}}


def lay(home, name, entries, snapshot, kind="root"):
    folder = f"{STORE}/{name}"
    config = {"active_model": "big", "model_name": "big-2"}
    described = {"start_time": at(0 if kind == "root" else 50), "environment": {"working_directory": FOLDER}}
    manifest = {"projection_state": {"chunks": ["c1"]}, "recovery_journal_segment": {"path": JOURNAL}}
    home.write(f"{folder}/meta.json", described | {"session_id": name, "config": config})
    home.write(f"{folder}/chunks/c1.json", entries)
    home.write(f"{folder}/{JOURNAL}", "")
    home.write(f"{folder}/generations/1/projection-state.json", {"snapshot": snapshot})
    home.write(f"{folder}/generations/1/runtime-state.json", {"identity": {"kind": kind}, "core_settings": SECRET})
    home.write(f"{folder}/generations/1/manifest.json", manifest)
    home.write(f"{folder}/CURRENT", '{"generation":"1","store_format":"mistral.vibe.unified-session-store/v1"}\n')


PROMPT = says("u", "user", "Salt the soup", 1)
ANSWER = says("a", "assistant", "Salted", 9)


def lay_session(home):
    steps = [{"old_str": "sugar", "new_str": "salt"}]
    entries = [
        PROMPT,
        entry("reasoning", "r", 2, text="It is bland"),
        command("b", 3, code=3),
        effect("w", 4, "write_file", {"path": "soup", "content": "sugar, leek\n"}, "completed"),
        effect("e", 5, "search_replace", {"file_path": "soup", "content": steps}, "completed"),
        effect("s", 6, "bash", {"command": "taste"}, "skipped", reason="Not now"),
        effect("f", 7, "read_file", {"path": "pan"}, "failed", error={"message": "No pan"}),
        ANSWER,
    ]
    lay(home, "v3", entries, state())


def test_a_snapshot_gives_its_records_facts_and_tokens(home):
    lay_session(home)
    session = home.sessions(agents="vibe")["v3"]
    assert home.said()[:4] == [
        ("user", "message", "Salt the soup"),
        ("assistant", "reasoning", "It is bland"),
        ("assistant", "tool_call", "command: boil"),
        ("tool", "tool_result", "hot\n"),
    ]
    assert call_outcomes(home) == [("failed", 3), *[("succeeded", None)] * 2, ("declined", None), ("failed", None)]
    assert "".join(home.client.recover(os.path.join(FOLDER, "soup"), fresh=True)) == "salt, leek\n"
    assert session.title == "Soup"
    assert session.cwd == FOLDER
    assert session.model == "big-2"
    assert session.resume == "vibe --resume v3"
    assert standing(home, "v3") == ("done", "")
    assert home.tokens() == (70, 7, 30, 0)


def test_the_journal_tells_of_a_turn_while_it_goes_on(home):
    def journal(*changes):
        home.append(f"{STORE}/v3/{JOURNAL}", [{"type": "core_input", "payload": SECRET}, delta(*changes)])

    lay(home, "v3", [PROMPT], state("in_progress"))
    assert standing(home, "v3") == ("working", "")
    approval = entry("callback", "q", 3, title="Approve bash", state={"status": "open"})
    blocked = effect("b", 2, "bash", {"command": "boil"}, "blocked")
    journal({"op": "append_entry", "entry": blocked}, {"op": "append_entry", "entry": approval})
    assert standing(home, "v3") == ("asking", "Approve bash")
    journal(
        {"op": "replace_entry", "id": "q", "entry": approval | {"state": {"status": "answered"}}},
        {"op": "replace_entry", "id": "b", "entry": command("b", 2, code=0) | {"updatedAt": START_MS + 4000}},
        {"op": "append_entry", "entry": says("p", "assistant", "Sal", 8, generationStatus="in_progress")},
    )
    assert standing(home, "v3") == ("working", "")
    assert call_outcomes(home) == [("succeeded", 0)]
    journal({"op": "remove_entry", "id": "p"}, {"op": "append_entry", "entry": ANSWER})
    journal({"op": "set_envelope", "state": state()})
    assert standing(home, "v3") == ("done", "")
    assert [words for _, part, words in home.said() if part == "message"] == ["Salt the soup", "Salted"]
    assert not is_stored(home, SECRET)


@pytest.mark.parametrize(
    ("snapshot", "expected"),
    [(state("failed", error={"message": "No gas"}), ("error", "No gas")), (state("interrupted"), ("interrupted", ""))],
)
def test_a_turn_that_was_cut_short_says_so(home, snapshot, expected):
    lay(home, "v3", [PROMPT], snapshot)
    assert standing(home, "v3") == expected


def test_a_forks_copies_are_found_once_and_a_subagent_is_told_from_a_fork(home):
    lay(home, "v3", [PROMPT, ANSWER], state())
    copy = says("imported-1", "user", "Salt the soup", 50, turnId=None)
    lay(home, "v4", [copy, says("n", "user", "Stir", 51)], state(parent="v3"), "fork")
    lay(home, "v5", [says("h", "user", "Find salt", 52)], state(parent="v3"), "subagent")
    sessions = home.sessions()
    assert [match.record.session for match in home.matches("Salt the soup")] == ["v3"]
    assert sessions["v4"].relation == "fork"
    assert sessions["v5"].relation == "subagent"
    assert sessions["v5"].parent == "v3"
    assert not is_stored(home, SECRET)


def test_a_missing_chunk_is_reported_and_costs_nothing_that_was_read(home):
    lay(home, "v3", [PROMPT, ANSWER], state())
    assert home.search("Salted") == ["Salted"]
    (home.path / STORE / "v3/chunks/c1.json").unlink()
    assert "missing or broken" in home.skipped()["CURRENT"]
    assert home.search("Salted") == ["Salted"]
