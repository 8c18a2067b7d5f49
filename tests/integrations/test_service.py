import os
import plistlib
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from backtrail import daemon
from tests.support.harness import PROGRAM, eventually, spawn

AWKWARD = """a b %h $HOME "q" 'r' \\n 灰"""


@pytest.fixture
def run_cli():
    """A unit names the program that installed it, so that must be the real one."""
    return spawn


def verify(unit):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0
    assert [line for line in done.stderr.splitlines() if "backtrail" in line] == []


def test_the_unit_has_the_options_and_only_the_variables_that_name_places(own):
    os.environ.update(CODEX_HOME=f"/{AWKWARD}", BACKTRAIL_CONFIG="my.json", BACKTRAIL_TOKEN="t", OPENAI_API_KEY="k")
    pem = own.write("$tls 100%.pem", "")
    flags = ("--listen", "127.0.0.1:7411", "--tls-cert", pem.name, "--tls-key", pem, "--metrics", 0)
    installed = own.json("daemon", "install", "--systemd", *flags)
    unit = own.path / ".config/systemd/user/backtrail.service"
    assert installed["path"] == str(unit)
    assert unit.stat().st_mode & 0o777 == 0o600
    assert installed["variables"] == ["BACKTRAIL_CONFIG", "BACKTRAIL_HOME", "CODEX_HOME", "HOME"]
    lines = unit.read_text().splitlines()
    quoted = f'"{own.path}/$$tls 100%%.pem"'
    options = f'"--listen" "127.0.0.1:7411" "--tls-cert" {quoted} "--tls-key" {quoted} "--metrics" "0"'
    assert f'ExecStart="{PROGRAM}" "serve" "--replace" {options}' in lines
    assert r"""Environment="CODEX_HOME=/a b %%h $HOME \"q\" 'r' \\n 灰" """.strip() in lines
    assert f'Environment="BACKTRAIL_CONFIG={own.path}/my.json"' in lines
    assert daemon.find(str(own.data)) is None
    verify(unit)


@pytest.mark.parametrize("folder", ["my 100% tools", AWKWARD])
def test_the_program_may_lie_anywhere(own, folder):
    link = own.path / folder / "backtrail"
    link.parent.mkdir()
    link.symlink_to(PROGRAM)
    subprocess.run([f"./{folder}/backtrail", "daemon", "install", "--systemd"], check=True, capture_output=True)
    verify(own.path / ".config/systemd/user/backtrail.service")


@pytest.mark.slow
def test_the_plist_starts_a_daemon(own):
    os.environ["CODEX_HOME"] = f"/<{AWKWARD}&"
    installed = own.json("daemon", "install", "--launchd", "--listen", "127.0.0.1:0")
    assert shlex.split(installed["enable"])[-1] == installed["path"]
    job = plistlib.loads(Path(installed["path"]).read_bytes())
    assert job["EnvironmentVariables"]["CODEX_HOME"] == os.environ["CODEX_HOME"]
    with subprocess.Popen(job["ProgramArguments"], env=job["EnvironmentVariables"], cwd="/") as process:
        assert eventually(lambda: daemon.find(str(own.data))).listen.startswith("127.0.0.1:")
        own.stop()
    assert process.returncode == 0  # or the service manager would start it again


def test_the_startup_file_keeps_its_words_as_text(own):
    os.environ["CODEX_HOME"] = "/100% & <灰>!"
    installed = own.json("daemon", "install", "--startup", "--metrics", 0)
    script = own.path / "AppData/Roaming/Microsoft/Windows/Start Menu/Programs/Startup/backtrail.cmd"
    assert installed["path"] == str(script)
    lines = script.read_bytes().decode().split("\r\n")
    assert 'set "CODEX_HOME=/100%% & <灰>!"' in lines
    assert f'"{PROGRAM}" "daemon" "start" "--replace" "--metrics" "0"' in lines


def test_a_double_quote_is_kept_out_of_the_startup_file(own):
    done = own.run("daemon", "install", "--startup", env=os.environ | {"CODEX_HOME": 'a" & b'})
    assert done.returncode == 4
    assert "CODEX_HOME has a double quote" in done.stderr
    assert list(own.path.iterdir()) == []


def test_uninstall_removes_the_unit_and_says_when_there_is_none(own):
    os.environ["XDG_CONFIG_HOME"] = str(own.path / "settings")
    assert "systemctl --user enable backtrail" in own.run("daemon", "install", "--systemd").stdout
    link = own.path / "settings/systemd/user/default.target.wants/backtrail.service"
    link.parent.mkdir()
    link.symlink_to("../backtrail.service")
    assert own.json("daemon", "uninstall", "--systemd")["removed"]
    assert list(own.path.rglob("*backtrail*")) == []
    again = own.run("daemon", "--json", "uninstall", "--systemd")
    assert again.returncode == 1
    assert '"removed": false' in again.stdout


@pytest.mark.parametrize(
    ("flags", "variables", "cause"),
    [
        (["--listen", "0.0.0.0:7411"], {}, "needs --tls-cert"),
        (["--tls-cert", "missing.pem"], {}, "no file"),
        ([], {"CODEX_HOME": "/two\nlines"}, "CODEX_HOME has a control character"),
    ],
)
def test_what_could_not_start_is_not_installed(own, flags, variables, cause):
    done = own.run("daemon", "install", "--systemd", *flags, env=os.environ | variables)
    assert done.returncode == 4
    assert cause in done.stderr
    assert list(own.path.iterdir()) == []
