"""Agents that keep the format of pi, Gemini CLI, opencode, Kimi Code or VS Code under a root of their own."""

import pytest

from backtrail_service.readers.families.omp_edits import edits_told_by
from tests.support.facts import call_outcomes
from tests.support.logs import OPENCODE_SCHEMA, START_MS, at, claude, text
from tests.support.pi_logs import USAGE, entry, header, says, turn
from tests.support.rereading import SECRET, is_stored

OMP = ".omp/agent/sessions/-kiln/2026-03-01T09-00-00-000Z_p1"
ACCOUNTS = "CREATE TABLE account(id TEXT, role TEXT, content TEXT);"


@pytest.mark.parametrize(
    ("agent", "name", "resume"),
    [
        ("omp", ".omp/profiles/work/agent/sessions/-kiln/p1.jsonl", "omp --resume p1"),
        ("prime", ".prime/agent/sessions/p1.jsonl", "prime-agent --resume p1"),
        ("qclaw", ".qclaw/agents/main/sessions/p1.jsonl", ""),
    ],
)
def test_a_fork_of_pi_goes_by_its_own_name(home, agent, name, resume):
    home.jsonl(name, [header("p1"), *turn()])
    session = home.sessions(agents=agent)["p1"]
    assert session.messages == 4
    assert session.cwd == "/work/kiln"
    assert session.resume == resume
    assert home.tokens() == (20, 10, 200, 40)


def test_omp_has_a_title_that_is_overwritten_and_requests_outside_the_conversation(home):
    rows = [
        header("p1", title="Older"),
        entry("model_change", "m", model="openrouter/z/big"),
        entry("model_change", "n", model="local/small", role="smol"),
        says("u", "user", "Fix the glaze"),
        says("d", "user", "Go on", synthetic=True),
        entry("model_usage", "x", model="small", usage=USAGE),
        entry("title_change", "t", title="Older"),
    ]
    home.jsonl(f"{OMP}.jsonl", [{"type": "title", "title": "Pots", "pad": " "}, *rows])
    (session,) = home.sessions().values()
    assert session.title == "Pots"
    assert session.model == "z/big"
    assert home.said() == [("user", "message", "Fix the glaze"), ("user", "injected", "Go on")]
    assert home.tokens() == (10, 5, 100, 20)
    home.jsonl(f"{OMP}.jsonl", [{"type": "title", "title": "Bowls", "pad": ""}, *rows])
    assert [each.title for each in home.sessions().values()] == ["Bowls"]


def test_omps_subagent_lies_in_its_parents_folder(home):
    home.jsonl(f"{OMP}.jsonl", [header("p1"), says("u", "user", "Delegate")])
    home.jsonl(f"{OMP}/Scout.jsonl", [header("p2"), *turn()])
    scout = home.sessions()["Scout-p1"]
    assert scout.relation == "subagent"
    assert scout.parent.endswith("_p1")
    assert scout.resume == ""


def lay_tabnine(home):
    rows = [
        {"sessionId": "t1", "projectHash": "h", "startTime": at(0), "directories": ["/work/loom"]},
        {"id": "u", "timestamp": at(1), "type": "user", "content": "Warp it"},
        {"id": "a", "timestamp": at(2), "type": "tabnine", "content": "Warp"},
        {"id": "a", "timestamp": at(2), "type": "tabnine", "content": "Warped", "tokens": {"input": 9, "output": 2}},
    ]
    home.jsonl(".tabnine/agent/tmp/loom/chats/session-1.jsonl", rows)


def test_tabnines_replies_have_a_type_of_their_own(home):
    lay_tabnine(home)
    session = home.sessions(agents="tabnine")["session-1"]
    assert home.said() == [("user", "message", "Warp it"), ("assistant", "message", "Warped")]
    assert home.tokens() == (9, 2, 0, 0)
    assert session.cwd == "/work/loom"
    assert session.resume == "tabnine --resume t1"


def opencode_fork(home, name, script=""):
    reply = {"role": "assistant", "modelID": "m", "finish": "stop", "tokens": {"input": 70, "output": 3}}
    return home.database(
        name,
        OPENCODE_SCHEMA + ACCOUNTS + script,
        account=[("1", "user", SECRET)],
        session=[("s1", None, "/work/mill", "Flour", START_MS)],
        message=[("m1", "s1", START_MS, 1, {"role": "user"}), ("m2", "s1", START_MS + 1, 1, reply)],
        part=[("p1", "m1", "s1", 1, text("Grind")), ("p2", "m2", "s1", 1, text("Ground"))],
    )


@pytest.mark.parametrize(
    ("agent", "name", "resume"),
    [
        ("mimocode", ".local/share/mimocode/mimocode.db", "mimo --session s1"),
        ("icodemate", ".local/share/icodemate/icodemate.db", ""),
        ("zcode", ".zcode/cli/db/db.sqlite", ""),
    ],
)
def test_a_fork_of_opencode_goes_by_its_own_name(home, agent, name, resume):
    opencode_fork(home, name)
    assert home.said(agents=agent) == [("user", "message", "Grind"), ("assistant", "message", "Ground")]
    assert home.sessions()["s1"].resume == resume
    assert home.tokens() == (70, 3, 0, 0)
    assert not is_stored(home, SECRET)


def test_a_forks_database_of_an_unknown_form_goes_to_no_generic_reader(home):
    home.database(".local/share/mimocode/mimocode.db", ACCOUNTS, account=[("1", "user", SECRET)])
    assert home.records() == []
    assert "no table of sessions" in home.skipped()["mimocode.db"]


def test_zcodes_table_of_requests_replaces_the_counts_in_its_messages(home):
    name = ".zcode/cli/db/db.sqlite"
    columns = "session_id, model_id, input_tokens, output_tokens, cache_read_input_tokens, started_at"
    request = ("s1", "glm", 100, 3, 64, START_MS)
    opencode_fork(home, name, f"CREATE TABLE model_usage({columns});")
    home.database(name, model_usage=[request])
    assert home.tokens() == (36, 3, 64, 0)
    home.database(name, model_usage=[request])
    assert home.tokens() == (72, 6, 128, 0)


def lay_kimi_work(home):
    folder = ".config/kimi-desktop/daimon-share/daimon/runtime/kimi-code/home/sessions/wd_1"
    rows = [{"type": "turn.prompt", "input": [text(words)], "origin": {"kind": "user"}} for words in ("Spin", "Dye")]
    home.jsonl(f"{folder}/conv-1/agents/main/wire.jsonl", rows)
    home.jsonl(f"{folder}/ctitle-1/agents/main/wire.jsonl", rows)


def test_only_kimi_works_conversations_are_read(home):
    lay_kimi_work(home)
    assert home.said(agents="kimi-work") == [("user", "message", "Spin"), ("user", "message", "Dye")]
    assert home.sessions()["conv-1"].resume == ""


def lay_positron(home):
    folder = ".config/Positron/User/workspaceStorage/ab12"
    request = {"timestamp": START_MS, "message": {"text": "Plot it"}, "response": [{"value": "Plotted"}]}
    home.write(f"{folder}/workspace.json", {"folder": "file:///work/plots"})
    home.write(f"{folder}/chatSessions/c1.json", {"sessionId": "c1", "requests": [request]})
    patches = [
        {"kind": 0, "v": {"sessionId": "c2", "requests": []}},
        {"kind": 2, "k": ["requests"], "v": [request | {"timestamp": START_MS + 5}]},
    ]
    home.jsonl(f"{folder}/chatSessions/c2.jsonl", patches)


def test_positrons_chats_are_read_in_both_forms(home):
    lay_positron(home)
    sessions = home.sessions(agents="positron")
    assert {name: each.messages for name, each in sessions.items()} == {"c1": 2, "c2": 2}
    assert sessions["c2"].cwd == "/work/plots"


CLAUDES = [claude("user", "u", "Fire the kiln")]
PIS = [header("p1"), says("u", "user", "Fire the kiln")]


@pytest.mark.parametrize(
    ("agent", "folder", "name", "rows"),
    [
        ("claude", ".claude", "projects/-kiln/session-1.jsonl", CLAUDES),
        ("openclaude", ".openclaude", "projects/-kiln/s1.jsonl", CLAUDES),
        ("qoder", ".qoder", "projects/-kiln/s1.jsonl", CLAUDES),
        ("iflow", ".iflow", "projects/-kiln/session-1.jsonl", CLAUDES),
        ("pi", ".pi", "agent/sessions/p1.jsonl", PIS),
        ("omp", ".omp", "agent/sessions/-kiln/p1.jsonl", PIS),
        ("openclaw", ".openclaw", "agents/main/sessions/p1.jsonl", PIS),
        ("qclaw", ".qclaw", "agents/main/sessions/p1.jsonl", PIS),
    ],
)
def test_a_named_copy_of_an_agents_folder_is_read_once_and_as_that_agents(home, agent, folder, name, rows):
    home.jsonl(f"backup/{folder}/{name}", rows)
    assert [each.agent for each in home.client.sessions(paths=f"backup/{folder}", fresh=True)] == [agent]


def test_omps_edit_by_line_numbers_is_told_by_its_result_which_may_come_later(home):
    before = "".join(f"step {number}\n" for number in range(20))
    after = before.replace("step 9\n", "cool\n")
    path = str(home.path / "glaze.txt")
    calls = [
        {"type": "toolCall", "id": "w", "name": "write", "arguments": {"path": path, "content": before}},
        {"type": "toolCall", "id": "e", "name": "edit", "arguments": {"input": f"[{path}#1A2B]\nPUT 10.=10:\n+cool"}},
    ]
    rows = [
        header("p1"),
        says("a", "assistant", calls, stopReason="toolUse"),
        says("r", "toolResult", "Wrote", toolCallId="w", toolName="write", isError=False),
    ]
    home.jsonl(f"{OMP}.jsonl", rows)
    assert call_outcomes(home) == [("succeeded", None), ("", None)]
    details = {"path": path, "oldText": before, "newText": after}
    edited = says("s", "toolResult", "Edited", toolCallId="e", toolName="edit", isError=False, details=details)
    home.append(f"{OMP}.jsonl", [edited])
    assert call_outcomes(home) == [("succeeded", None), ("succeeded", None)]
    assert [part for _, part, _ in home.said()] == ["tool_call", "tool_call", "tool_result", "tool_result"]
    assert "".join(home.client.recover(path, fresh=True)) == after


@pytest.mark.parametrize(
    ("details", "edits"),
    [
        ({"oldText": "a\nb\nc\nd\ne\n", "newText": "a\nb\nc\nd\n"}, [("replace", "b\nc\nd\ne\n", "b\nc\nd\n")]),
        ({"oldText": "a\n" * 9, "newText": "a\n" * 8 + "b\n"}, [("replace", "a\n" * 9, "a\n" * 8 + "b\n")]),
        ({"op": "delete", "oldText": "a\n"}, [("delete", "", "")]),
        ({"sourcePath": "old.txt"}, [("move", "", "pot.txt")]),
        ({"snapshotsPruned": True}, []),
    ],
)
def test_omps_result_gives_an_edit_that_applies_in_one_place(details, edits):
    told = edits_told_by({"perFileResults": [{"path": "pot.txt"} | details]})
    assert [(edit.kind, edit.old, edit.new) for edit in told] == edits
