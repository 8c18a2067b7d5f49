import json

import zstandard

from tests.support.harness import jsonl
from tests.support.logs import START_MS, text

FOLDER = ".dsh/sessions/--work-forge--"
USAGE = {"inputTokens": 10, "outputTokens": 5, "cacheReadTokens": 100, "cacheWriteTokens": 1}
SCHEMA = """
PRAGMA user_version = 17;
CREATE TABLE sessions(id, version, created_at, cwd, seed_length, revision);
CREATE TABLE events(session_id, seq, type, time, data, surface_op);
"""


def header(session, version=0, **more):
    return {"type": "session", "version": version, "id": session, "createdAt": START_MS, "cwd": "/work/forge", **more}


def event(kind, seq, **data):
    return {"type": kind, "seq": seq, "time": START_MS + seq, "data": data}


def prompt(seq, words, kind="user"):
    return event("user/message", seq, id=f"m{words}", source={"kind": kind}, content=[text(words)])


def reply(seq, step, *content):
    message = {"id": f"r{seq}", "source": {"model": "deepseek-v4"}, "content": content}
    return event("assistant/message", seq, turn=1, step=step, message=message, usage=USAGE)


def chunks(seq, *texts):
    data = {"turn": 1, "step": 2, "index": 0, "texts": texts}
    return {"type": "text-chunks", "seq0": seq, "time0": START_MS + seq, "data": data}


def frames(*batches):
    return b"".join(zstandard.compress(jsonl(batch).encode()) for batch in batches)


CALL = {"type": "tool-call", "id": "c1", "name": "bash", "arguments": '{"command": "probe"}'}
RESULT = event("tool/result", 9, message={"content": [{"type": "tool-result", "toolCallId": "c1", "content": "900"}]})
OPENING = [
    prompt(3, "How hot?"),
    prompt(4, "Sandboxed", "plugin"),
    reply(7, 1, CALL),
    event("tool/call", 8, **CALL),
    RESULT,
]
CLOSING = [reply(20, 2, text("Cherry red")), event("turn/end", 21, turn=1), event("session/title", 22, title="Heat")]


def test_frames_are_read_as_they_come_and_a_reply_replaces_its_chunks(home):
    name = f"{FOLDER}/d1/session.jsonl.zstd"
    last = frames([chunks(12, "ry red"), *CLOSING])
    home.write(name, frames([header("d1")], OPENING, [chunks(10, "Ch", "er")]) + last[:20])
    assert home.said()[-1] == ("assistant", "message", "Cher")
    assert list(home.skipped()) == ["session.jsonl.zstd"]
    home.append(name, last[20:] + frames([RESULT | {"seq": 23, "surfaceOp": {"op": "replace"}}]))
    assert [
        (record.pointer.partition("@")[0], record.part, record.text) for record in home.records() if record.text
    ] == [
        ("log:d1#seq=3", "message", "How hot?"),
        ("log:d1#seq=4", "injected", "Sandboxed"),
        ("log:d1#seq=7", "tool_call", "command: probe"),
        ("log:d1#seq=9", "tool_result", "900"),
        ("log:d1#seq=20", "message", "Cherry red"),
    ]
    session = home.sessions()["d1"]
    assert session.title == "Heat"
    assert session.cwd == "/work/forge"
    assert session.model == "deepseek-v4"
    assert home.tokens() == (20, 10, 200, 2)
    assert home.skipped() == {}


def test_a_log_grown_row_by_row_equals_one_read_at_once(home):
    rows = [*OPENING, chunks(10, "Ch"), event("command/run", 11, name="goal", args=" Anneal"), chunks(12, "erry")]
    name = f"{FOLDER}/d2/session.jsonl.zstd"
    home.write(name, frames([header("d2")]))
    for row in [*rows, *CLOSING]:
        home.append(name, frames([row]))
        grown = [(record.line, record.pointer, record.text) for record in home.records()]
    copy = home.write("copy.jsonl.zstd", (home.path / name).read_bytes())
    assert [(record.line, record.pointer, record.text) for record in home.records(paths=copy)] == grown
    assert home.search("anneal") == ["/goal Anneal"]


def test_only_the_highest_generation_is_read(home):
    result = event("tool/result", 5, message={"role": "tool", "toolCallId": "c1", "content": [text("Soft")]})
    home.jsonl(f"{FOLDER}/d3/session.jsonl", [header("d3"), prompt(3, "Quench")])
    assert home.search("quench") == ["Quench"]
    home.jsonl(f"{FOLDER}/d3/session.v4.jsonl", [header("d3", 4), prompt(1, "Stale")])
    home.write(f"{FOLDER}/d3/session.v10.jsonl.zstd", frames([header("d3", 10)], [prompt(2, "Quench"), result]))
    assert home.said() == [("user", "message", "Quench"), ("tool", "tool_result", "Soft")]
    assert "unknown format version 10" in home.skipped()["session.v10.jsonl.zstd"]


def test_a_seed_is_inherited(home):
    child = header("d5", parentSession="d4", seedLength=23, origin="subagent")
    home.jsonl(f"{FOLDER}/d4/session.jsonl", [header("d4"), *OPENING, *CLOSING])
    home.jsonl(
        f"{FOLDER}/d5/session.jsonl", [child, *OPENING, *CLOSING, prompt(30, "Temper"), reply(31, 1, text("Blue"))]
    )
    session = home.sessions()["d5"]
    assert session.relation == "subagent"
    assert session.parent == "d4"
    assert session.messages == 2
    assert home.search("cherry") == ["Cherry red"]
    assert home.tokens(sessions="d5") == (10, 5, 100, 1)


def test_the_database_backend_is_read(home):
    rows = [["d6", row["seq"], row["type"], row["time"], row["data"], None] for row in (prompt(3, "Rivet"), *CLOSING)]
    rows[1][4] = zstandard.compress(json.dumps(rows[1][4]).encode())
    path = home.database("dsh.db", SCHEMA, sessions=[("d6", 0, START_MS, "/work/forge", None, 1)], events=rows)
    assert [text for _, _, text in home.said(paths=path) if text] == ["Rivet", "Cherry red"]
    assert home.sessions(paths=path)["d6"].agent == "dsh"
    assert home.skipped(paths=path) == {}


def test_a_turn_ends_at_its_event_and_an_echo_pointer_opens(home):
    log = f"{FOLDER}/d9/session.jsonl.zstd"
    home.write(log, frames([header("d9")], [prompt(4, "Quench it"), reply(9, 1, text("In oil"))]))
    assert home.mid_turn("d9") is not False
    assert home.events_of(log, frames([event("turn/end", 10, turn=1)]), turn_ends=True) == [("added", "")]
    assert home.mid_turn("d9") is False
    home.jsonl(
        ".dsh/hub/index/summaries.jsonl", [{"id": "cmp-1", "session": "d9", "srcSeqs": [4, 9], "summary": "Oil"}]
    )
    (note,) = home.records(kinds="note")
    opened = home.run("open", note.meta["ref"])
    assert opened.returncode == 0
    assert "Quench it" in opened.stdout
    assert "In oil" not in opened.stdout
