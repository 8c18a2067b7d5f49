"""`install`, `uninstall` and the doctor's view of them, on files as people have them."""

import json
import os
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from backtrail import BacktrailError
from backtrail.mcp import log_tools, memory_tools
from backtrail_service.wiring.json_document import JsonDocument
from backtrail_service.wiring.texts import SKILL_NAME
from tests.support.harness import PROGRAM

ALL = ["claude", "codex", "gemini", "opencode", "cursor", "copilot"]
SETTINGS = ".claude/settings.json"
CODEX = ".codex/config.toml"
SHARED_SKILL = f".agents/skills/{SKILL_NAME}/SKILL.md"

JSON_FILES = {
    "empty": "",
    "only a comment": "// nothing yet",
    "no members": "{}",
    "no members, on lines": "{\n\n}\n",
    "on one line": '{"model":"opus","permissions":{"allow":["Read"]}}',
    "empty containers": '{\n  "hooks": { },\n  "permissions": {\n    "allow": []\n  }\n}\n',
    "comments": '/* top */ {\n  "url": "http://a//b", // why\n  "n": 1 // last, }\n  // end\n}\n// after\n',
    "trailing commas": '{\n  "permissions": {"allow": ["a,]",],},\n  "hooks": {\n    "Stop": [],\n  },\n}\n',
    "Windows": '\ufeff{\r\n\t"name": "Zoë \\ud83d", // c\r\n\t"hooks": {\r\n\t\t"SessionStart": [\r\n\t\t]\r\n\t}\r\n}',
    "a key twice": '{"hooks": {"Stop": []}, "hooks": {"SessionStart": [{"hooks": []}]}}',
    "one of our rules": '{"permissions": {"allow": ["mcp__backtrail__search"]}}',
}
TOML_FILES = {
    "empty": "",
    "no final newline": 'model = "a" # mine',
    "tables": '# top\n[mcp_servers.a]\ncommand = "a"\n\n\n[tui]\nx = nan\n\n\n',
    "an empty table": "[mcp_servers]\n",
    "dotted keys": 'mcp_servers.a.command = "a"\n',
    "an inline table": 'mcp_servers = { a = { command = "a" } } # mine\n',
    "an empty inline table": "x = {}\nmcp_servers = {}\n",
    "Windows": '\ufeffmodel = "a"\r\n\r\n[tui]\r\n\tx = 1\r\n',
}


def tree(home):
    """Return all that is in the home: each link's target, each file's bytes and mode, and the folders."""
    found = {}
    for path in home.path.rglob("*"):
        if path.is_symlink():
            found[path] = os.readlink(path)
        else:
            found[path] = (path.is_file() and path.read_bytes(), path.stat().st_mode)
    return found


def load(home, name):
    text = (home.path / name).read_text("utf-8-sig")
    return tomllib.loads(text) if name.endswith(".toml") else JsonDocument(text).value


def edit(home, name, old, new):
    text = (home.path / name).read_text()
    assert old in text
    home.write(name, text.replace(old, new, 1))


def files_of(response):
    return {Path(file.path).name: file for agent in response.agents for file in agent.files}


def start_command(home, name=SETTINGS):
    return load(home, name)["hooks"]["SessionStart"][-1]["hooks"][0]["command"]


def program_at(home, folder):
    script = home.write(f"{folder}/backtrail", '#!/bin/sh\necho "$@"\n')
    script.chmod(0o755)
    return script


def wiring_checks(home):
    return [(check.status, check.saw) for check in home.client.diagnose() if check.name == "wiring"]


def test_every_agent_is_wired_once_and_nothing_is_left_afterwards(home):
    first = home.client.install(ALL, recall=True)
    installed = tree(home)
    second = home.client.install(ALL)

    assert {file.action for agent in first.agents for file in agent.files} == {"created", "unchanged"}
    assert {file.action for agent in second.agents for file in agent.files} == {"unchanged"}
    assert tree(home) == installed
    assert load(home, ".claude.json")["mcpServers"]["backtrail"]["command"] == PROGRAM
    assert load(home, ".config/opencode/opencode.json")["mcp"]["backtrail"]["command"] == [PROGRAM, "mcp"]
    assert list(load(home, ".gemini/settings.json")["hooks"]) == ["SessionStart", "BeforeAgent"]
    assert load(home, ".cursor/hooks.json")["hooks"]["sessionStart"][0]["command"] == start_command(home)
    assert load(home, ".copilot/hooks/backtrail.json")["version"] == 1
    assert "kept" not in home.run("uninstall").stdout
    assert tree(home) == {}


def test_only_tools_that_read_are_approved(home):
    reading = {tool.name for tool in (*log_tools.TOOLS, *memory_tools.TOOLS) if tool.effect == "reads"}
    home.client.install(ALL)

    assert set(load(home, SETTINGS)["permissions"]["allow"]) == {f"mcp__backtrail__{name}" for name in reading}
    rules = load(home, ".gemini/policies/backtrail.toml")["rule"]
    assert {rule["toolName"] for rule in rules} == {f"mcp_backtrail_{name}" for name in reading}
    assert set(load(home, ".gemini/settings.json")["mcpServers"]["backtrail"]) == {"command", "args"}
    assert list(load(home, CODEX)) == ["mcp_servers"]
    assert set(load(home, CODEX)["mcp_servers"]["backtrail"]) == {"command", "args", "env_vars"}


@pytest.mark.parametrize("text", JSON_FILES.values(), ids=JSON_FILES)
def test_json_keeps_its_text_and_comes_back_to_the_byte(home, text):
    path = home.write(SETTINGS, text)
    before = tree(home)

    home.client.install("claude", recall=True)
    written = path.read_bytes().decode()
    remaining = iter(written)

    assert start_command(home) == f"{PROGRAM} hook start"
    assert load(home, SETTINGS)["permissions"]["allow"].count("mcp__backtrail__search") == 1
    assert all(character in remaining for character in text if not character.isspace())
    assert "\r\n" not in text or written.count("\n") == written.count("\r\n")
    home.client.uninstall()
    assert tree(home) == before


@pytest.mark.parametrize("text", TOML_FILES.values(), ids=TOML_FILES)
def test_toml_comes_back_to_the_byte_also_after_a_move(home, text):
    home.write(CODEX, text)
    moved = program_at(home, "moved")
    before = tree(home)

    home.client.install("codex")
    assert load(home, CODEX)["mcp_servers"]["backtrail"]["command"] == PROGRAM
    home.client.install("codex", program=moved)
    assert load(home, CODEX)["mcp_servers"]["backtrail"]["command"] == str(moved)
    home.client.uninstall()
    assert tree(home) == before


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (SETTINGS, '{\n  "a": 1\n  "b": 2}', "it is not valid JSON at line 3, column 3"),
        (SETTINGS, '{"a": [,]}', "it is not valid JSON at line 1, column 8"),
        (SETTINGS, "[]", "its top level is not an object"),
        (SETTINGS, '{"permissions": {"allow": "all"}}', "permissions.allow is not a list"),
        (SETTINGS, "{}".encode("utf-16"), "it is not UTF-8"),
        (CODEX, "a = 1\nb = ?\n", "it is not valid TOML at line 2, column 5"),
        (CODEX, "mcp_servers = 3", "mcp_servers is not an object"),
    ],
)
def test_a_file_that_cannot_be_parsed_is_left_alone_and_named(home, name, content, cause):
    path = home.write(name, content)
    before = path.read_bytes()

    done = home.run("install", "claude", "codex")

    assert done.returncode == 1
    assert f"refused    ~/{name}\n             {cause}\n" in done.stdout
    assert path.read_bytes() == before
    assert (home.path / SHARED_SKILL).exists()


def test_links_and_modes_stay_and_a_read_only_file_is_refused(home):
    real = home.write("dotfiles/claude.json", "{}\n")
    real.chmod(0o640)
    home.write(".claude.json", "{}").chmod(0o444)
    (home.path / ".claude").mkdir()
    (home.path / SETTINGS).symlink_to(real)
    before = tree(home)

    files = files_of(home.client.install("claude"))

    assert (home.path / SETTINGS).is_symlink()
    assert "hook start" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o640
    assert files[".claude.json"].notes == ["it is read-only"]
    home.client.uninstall()
    assert tree(home) == before


def test_the_agents_that_are_found_are_wired_where_their_variables_say(home):
    os.environ["PATH"] = str(home.path)
    assert home.run("install").returncode == 1
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"):
        os.environ[name] = str(home.path / name)
        (home.path / name).mkdir()
    home.write("XDG_CONFIG_HOME/opencode/opencode.jsonc", "{ /* mine */ }")
    home.write("gemini", "").chmod(0o755)
    before = tree(home)

    done = home.client.install()

    assert [agent.agent for agent in done.agents] == ["claude", "codex", "gemini", "opencode"]
    assert "backtrail" in load(home, "CLAUDE_CONFIG_DIR/.claude.json")["mcpServers"]
    assert "backtrail" in load(home, "CODEX_HOME/config.toml")["mcp_servers"]
    assert "backtrail" in load(home, "XDG_CONFIG_HOME/opencode/opencode.jsonc")["mcp"]
    del os.environ["CODEX_HOME"]
    home.client.uninstall()
    assert tree(home) == before


def test_what_the_user_sets_in_between_stays(home):
    home.write(SETTINGS, '{\n  "model": "opus"\n}\n')
    home.write(CODEX, 'model = "a"\n')
    home.client.install(["claude", "codex", "cursor"])
    edit(home, SETTINGS, "opus", "haiku")
    edit(home, SETTINGS, '"allow": [', '"allow": [\n      "Read",')
    home.append(CODEX, b"\n[tui]\nx = 1\n")
    home.write(".claude.json", load(home, ".claude.json") | {"numStartups": 3})
    edit(home, ".cursor/hooks.json", '"hooks": {', '"hooks": {"stop": [],')
    edit(home, ".codex/hooks.json", '"hooks": [', '"hooks": [{"command": "mine"},')

    home.client.uninstall()

    assert load(home, SETTINGS) == {"model": "haiku", "permissions": {"allow": ["Read"]}}
    assert (home.path / CODEX).read_text() == 'model = "a"\n\n[tui]\nx = 1\n'
    assert (home.path / ".claude.json").read_text() == '{"numStartups": 3}'
    assert load(home, ".cursor/hooks.json") == {"version": 1, "hooks": {"stop": []}}
    assert load(home, ".codex/hooks.json") == {"hooks": {"SessionStart": [{"hooks": [{"command": "mine"}]}]}}


def test_an_entry_that_the_user_wrote_or_changed_stays(home):
    own = '[mcp_servers.backtrail]\ncommand = "uvx"\n'
    home.write(CODEX, own)
    installed = files_of(home.client.install("codex"))
    edit(home, ".codex/hooks.json", '"timeout": 10', '"timeout": 99')

    assert files_of(home.client.install("codex"))["hooks.json"].action == "unchanged"
    removed = files_of(home.client.uninstall())

    assert installed["config.toml"].notes[0].startswith("kept the MCP server that was there")
    assert removed["config.toml"].notes == ["kept the MCP server, which `install` did not add"]
    assert removed["hooks.json"].notes == ["kept the start hook, which you changed; delete it by hand"]
    assert (home.path / CODEX).read_text() == own


def test_a_moved_backtrail_is_a_fault_until_install_updates_it_in_place(home):
    old = program_at(home, "old")
    new = program_at(home, 'it\'s "new" $HOME')
    home.client.install(["claude", "codex"], program=old, recall=True)
    home.append(CODEX, b"enabled = true\n")
    edit(home, SETTINGS, '"timeout": 10', '"timeout": 99')
    old.unlink()
    assert ("fault", f"Claude Code runs {old}, which is gone; run `backtrail install claude`") in wiring_checks(home)

    home.client.install(["claude", "codex"], program=new)

    (group,) = load(home, SETTINGS)["hooks"]["SessionStart"]
    assert group["hooks"][0]["timeout"] == 99
    assert subprocess.check_output(start_command(home), shell=True) == b"hook start\n"
    assert shlex.split(start_command(home, ".codex/hooks.json")) == [str(new), "hook", "start"]
    assert load(home, CODEX)["mcp_servers"]["backtrail"]["command"] == str(new)
    assert load(home, CODEX)["mcp_servers"]["backtrail"]["enabled"] is True
    assert "UserPromptSubmit" in load(home, SETTINGS)["hooks"]


def test_install_says_when_an_agent_ignores_a_file_for_its_comments(home):
    home.write(SETTINGS, "{} // mine")
    (agent,) = home.client.install("claude").agents
    assert agent.next_steps[0] == "It ignores its settings.json as long as that has comments or trailing commas."


def test_no_recall_takes_out_the_prompt_hook(home):
    home.run("install", "claude")
    without = tree(home)
    home.run("install", "claude", "--recall")
    assert tree(home) != without
    home.run("install", "claude", "--no-recall")
    assert tree(home) == without


def test_the_shared_skill_goes_with_the_last_agent_that_needs_it(home):
    home.client.install(["codex", "gemini"])
    assert files_of(home.client.uninstall("codex"))["SKILL.md"].notes == ["kept the skill for gemini"]
    assert (home.path / SHARED_SKILL).exists()
    home.client.uninstall("gemini")
    assert tree(home) == {}


def test_a_dry_run_writes_nothing_and_shows_nothing_of_the_users(home):
    home.write(".claude.json", '{"mcpServers":{"a":{"env":{"X":"plum"}}}}')
    home.write(SETTINGS, '{\n  "anything": "plum"\n}')
    before = tree(home)

    done = home.run("install", "claude", "--dry-run")

    assert f'+      "command": "{PROGRAM} hook start",' in done.stdout
    assert "plum" not in done.stdout
    assert tree(home) == before
    home.client.install("claude")
    installed = tree(home)
    removal = json.loads(home.run("uninstall", "--dry-run", "--json").stdout)
    assert '-  "alwaysLoad": true' in removal["agents"][0]["files"][0]["diff"]
    assert tree(home) == installed


def test_the_doctor_names_what_is_missing_or_untrusted(home):
    home.client.install(["claude", "codex"])
    (home.path / ".gemini").mkdir()
    assert [status for status, _ in wiring_checks(home)] == ["ok", "warning", "ok"]
    home.append(CODEX, f'[hooks.state."{home.path}/.codex/hooks.json:session_start:0:0"]\ntrusted_hash = "a"'.encode())
    home.write(".claude.json", "{}")

    assert wiring_checks(home) == [
        ("warning", "missing or outdated: MCP server; run `backtrail install claude`"),
        ("ok", "Codex has the MCP server, the skill and the start hook"),
        ("ok", "`backtrail install gemini` would wire Gemini CLI"),
    ]
    edit(home, CODEX, PROGRAM, "/gone/backtrail")
    edit(home, SETTINGS, PROGRAM, "/away/backtrail")
    faults = [saw.partition(",")[0] for status, saw in wiring_checks(home) if status == "fault"]
    assert faults == ["Claude Code runs /away/backtrail", "Codex runs /gone/backtrail"]


def test_a_program_that_is_not_there_and_a_damaged_receipt_are_refused(home):
    with pytest.raises(BacktrailError, match="not the absolute path of a program"):
        home.client.install("claude", program="backtrail")
    home.write(".local/state/backtrail/wiring.json", "{")
    with pytest.raises(BacktrailError, match=r"wiring\.json.*damaged"):
        home.client.install("claude")
    assert not (home.path / ".claude").exists()


@pytest.mark.slow
def test_uninstall_needs_nothing_from_the_data_folder(own):
    own.client.install(ALL)
    own.stop()
    shutil.rmtree(own.data)
    own.client.uninstall()
    assert tree(own) == {}
