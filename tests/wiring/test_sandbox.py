"""Codex's sandbox fails `connect` with EPERM. tests/agents has the real one."""

import errno
import os
import socket

import pytest


@pytest.mark.parametrize("has_daemon", [True, False])
def test_a_command_in_a_sandbox_names_it_and_points_to_mcp(home, monkeypatch, has_daemon):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    os.environ["CODEX_THREAD_ID"] = "t1"
    if not has_daemon:
        os.environ["BACKTRAIL_HOME"] = str(home.path / "data")

    done = home.run("search", "walrus")

    assert done.returncode == 4
    assert "Codex's sandbox" in done.stderr
    assert "MCP server `backtrail`" in done.stderr
