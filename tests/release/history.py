"""A user's logs, with one of each thing that the store keeps."""

from tests.support.logs import (
    CLAUDE,
    CODEX,
    OPENCODE,
    OPENCODE_SCHEMA,
    START_MS,
    claude,
    claude_reply,
    codex_header,
    codex_says,
    codex_tokens,
    tool_result,
    tool_use,
)

ROLLOUT = f"{CODEX}/rollout-1.jsonl"


def conversation(session):
    edit = tool_use(f"{session}-call", "Edit", file_path="/work/shop/cart.py")
    return [
        claude("user", f"{session}-1", f"Why is the walrus of {session} late? 灰度 🛒", 0, session),
        claude_reply(f"{session}-2", [edit], 1, session=session),
        claude("user", f"{session}-3", [tool_result(f"{session}-call", "walrus edited\n" * 4000)], 2, session),
        claude_reply(f"{session}-4", f"The walrus of {session} overslept.", 3, stop="end_turn", session=session),
    ]


def write_logs(home):
    for session in ("living", "deleted", "purged"):
        home.jsonl(f"{CLAUDE}/{session}.jsonl", conversation(session))
    _write_fork(home, "living-fork", parent="living")
    _write_fork(home, "deleted-fork", parent="deleted")
    child = claude_reply("child-1", "I counted one walrus.", 4, session="deleted", agentId="child")
    home.jsonl(f"{CLAUDE}/deleted/subagents/agent-child.jsonl", [child])
    rollout = [
        codex_header("rollout", 5),
        codex_says("user", "Feed the walrus", 5),
        codex_says("assistant", "The walrus is fed.", 6),
        codex_tokens(total=(50, 20, 7), last=(50, 20, 7), second=6),
    ]
    home.jsonl(ROLLOUT, rollout)
    _write_database_session(home, "living-row", START_MS + 10_000)
    _write_database_session(home, "deleted-row", START_MS + 11_000)


def delete_some_logs(home):
    """Delete what an agent's clean-up would, so that the store has the last copy."""
    for name in ("deleted", "deleted-fork", "deleted/subagents/agent-child"):
        (home.path / CLAUDE / f"{name}.jsonl").unlink()
    (home.path / ROLLOUT).unlink()
    home.database(
        OPENCODE,
        """DELETE FROM session WHERE id = 'deleted-row';
        DELETE FROM message WHERE session_id = 'deleted-row';
        DELETE FROM part WHERE session_id = 'deleted-row';""",
    )


def _write_fork(home, session, parent):
    copied = [row | {"sessionId": session} for row in conversation(parent)]
    own = claude("user", f"{session}-1", f"Wake the walrus of {session}", 9, session, forkedFrom={"sessionId": parent})
    home.jsonl(f"{CLAUDE}/{session}.jsonl", [*copied, own])


def _write_database_session(home, session, time):
    reply = {"role": "assistant", "modelID": "gpt-5", "cost": 0.25, "tokens": {"input": 30, "output": 3}}
    home.database(
        OPENCODE,
        OPENCODE_SCHEMA,
        session=[(session, None, "/work/shop", "Tusks", time)],
        message=[(f"{session}-m", session, time, time, reply)],
        part=[(f"{session}-p", f"{session}-m", session, time, {"type": "text", "text": f"A walrus in {session}"})],
    )


def write_memories(program, pointer):
    """Leave memory 1 with four revisions and evidence, 2 global and merged with 3, 4 void, and 5 forgotten."""
    for arguments in (
        ["write", "The walrus sleeps until nine", "--tags", "zoo,hours", "--evidence", pointer],
        ["update", 1, "--text", "The walrus sleeps until ten", "--pin"],
        ["confirm", 1],
        ["revert", 1, 1],
        ["write", "Deploys are on Tuesdays 灰度", "--global", "--pin"],
        ["write", "Staging listens on 8443", "--global", "--tags", "staging"],
        ["merge", 2, 3],
        ["write", "Invoices are rounded to cents"],
        ["void", 4],
        ["write", "A passing thought"],
        ["forget", 5],
    ):
        done = program.run("memory", *arguments)
        assert done.returncode == 0, done.stderr
