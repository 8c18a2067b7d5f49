"""Running the agents that `make agents` installed, with a made-up key, against the mock model."""

import json
import os
import subprocess
import tempfile

from tests.agents.mock_model import mock_model
from tests.support.harness import PROJECT

PROGRAMS = PROJECT / ".tools/agents/node_modules/.bin"

_CLAUDE_VARIABLES = {
    "ANTHROPIC_API_KEY": "made-up",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
}
_CODEX_SETTINGS = [
    'model="gpt-5.5"',
    'model_provider="mock"',
    "check_for_update_on_startup=false",
    "analytics.enabled=false",
    "feedback.enabled=false",
    "features.apps=false",
    "features.plugins=false",
    "features.daemon_auto_start=false",
    "features.daemon_updates=false",
]


def run_claude(folder, prompt, calls=(), arguments=()):
    """Return the bodies of the requests that reached the model."""
    with mock_model(calls) as model:
        command = [PROGRAMS / "claude", "--model", "claude-sonnet-4-6", "--permission-mode", "default", "-p", prompt]
        run_program([*command, *arguments], folder, _CLAUDE_VARIABLES | {"ANTHROPIC_BASE_URL": model.url})
        return model.requests


def run_codex(folder, prompt, calls=(), arguments=()):
    """Return the bodies of the requests that reached the model."""
    with mock_model(calls) as model:
        flags = ["--skip-git-repo-check", "--sandbox", "workspace-write", *arguments]
        run_program(
            [PROGRAMS / "codex", "exec", *_codex_settings(model), *flags, prompt], folder, {"MOCK_KEY": "made-up"}
        )
        return model.requests


def trust_codex_hooks(home, folder):
    """Do what a user does under "Hooks need review": store the hash that Codex gives for each hook."""
    with mock_model() as model:
        command = [PROGRAMS / "codex", "app-server", *_codex_settings(model)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=folder) as server:
            ask_server(server, "initialize", {"clientInfo": {"name": "test", "version": "1"}})
            (listed,) = ask_server(server, "hooks/list", {"cwds": [str(folder)]})["data"]
    for hook in listed["hooks"]:
        trust = f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n'
        home.append(".codex/config.toml", trust.encode())


def ask_server(server, method, parameters):
    """Return the result of one request to a program that speaks JSON-RPC on its standard streams."""
    print(
        json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": parameters}),
        file=server.stdin,
        flush=True,
    )
    return next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == method)["result"]


def _codex_settings(model):
    provider = f'model_providers.mock={{name="mock",base_url="{model.url}/v1",env_key="MOCK_KEY",wire_api="responses"}}'
    return [f"--config={setting}" for setting in (*_CODEX_SETTINGS, provider)]


def run_program(command, folder, variables, may_fail=False):
    with tempfile.TemporaryFile("w+") as output:  # a pipe would stay open in whatever the agent leaves running
        done = subprocess.run(
            command,
            cwd=folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            timeout=300,
        )
        output.seek(0)
        assert may_fail or done.returncode == 0, output.read()
