"""The real Claude Code and Codex resume a log that backtrail rebuilt."""

import json
import os

import pytest

from tests.agents.mock_model import ANSWER
from tests.agents.programs import run_claude, run_codex

FORK_ARGUMENTS = {
    run_claude: lambda session: ["--resume", session, "--fork-session"],
    run_codex: lambda session: ["fork", session],
}


@pytest.mark.parametrize("run", [run_claude, run_codex])
def test_the_old_turns_reach_the_model_and_are_stored_once(own, run):
    folder = own.path / "shop"
    folder.mkdir()
    run(folder, "Feed the walrus")
    (session,) = own.client.sessions(fresh=True)
    (before,) = own.matches("walrus")
    tokens_of_a_turn = own.client.stats().finish().totals.tokens_out
    os.unlink(session.path)

    own.client.rebuild_log(session.session, fresh=True)
    _program, *arguments = own.client.plan_resume(session.session).finish().command
    (request,) = map(json.dumps, run(folder, "And the otter", arguments=arguments))

    assert request.index("Feed the walrus") < request.index(f'"{ANSWER}"') < request.index("And the otter")
    assert own.client.stats(fresh=True).finish().totals.tokens_out == 2 * tokens_of_a_turn
    assert [match.record.session for match in own.matches("otter")] == [session.session]

    (request,) = map(json.dumps, run(folder, "And the seal", arguments=FORK_ARGUMENTS[run](session.native_id)))

    assert "Feed the walrus" in request
    assert len(own.matches("And the seal")) == 1
    assert len(own.matches("And the otter")) == 1
    assert [match.record.pointer for match in own.matches("walrus")] == [before.record.pointer]
