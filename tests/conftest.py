import itertools
import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from backtrail import daemon
from tests.support.cli import call_main
from tests.support.harness import Home
from tests.support.hubs import ENGINES, started_hub

WINDOWS_NEEDS = ("SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "PATHEXT", "TEMP", "TMP", "WINE", "PYTHONPYCACHEPREFIX")
"""How the variables begin without which no process starts there, or under Wine."""
HOMES_A_DAEMON_ON_WINDOWS = 40
homes_made = itertools.count(1)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=500)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--engines",
        help="local, sqlite, opensearch, or several with commas; by default the first that a test can take",
    )
    parser.addoption("--opensearch", metavar="URL", help="use this running cluster, and start no node")


def pytest_generate_tests(metafunc):
    """Run a test once for each of the chosen engines that it can take."""
    chosen = metafunc.config.getoption("--engines")
    if chosen and not set(chosen.split(",")) <= {"local", *ENGINES}:
        raise pytest.UsageError(f"--engines takes local, {', '.join(ENGINES)}")
    for fixture, possible in (("engine_name", ("local", *ENGINES)), ("hub_engine", ENGINES)):
        if fixture in metafunc.fixturenames:
            names = chosen.split(",") if chosen else possible[:1]
            metafunc.parametrize(fixture, [name for name in names if name in possible])


@contextmanager
def clean_environment(home, data):
    """Nothing that a test starts can find the agent folders of whoever runs it."""
    variables = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "TZ": "UTC", "HOME": home, "BACKTRAIL_HOME": data}
    if sys.platform == "win32":
        variables |= {name: value for name, value in os.environ.items() if name.startswith(WINDOWS_NEEDS)}
        variables |= {
            "USERPROFILE": home,
            "APPDATA": f"{home}/AppData/Roaming",
            "LOCALAPPDATA": f"{home}/AppData/Local",
        }
    with mock.patch.dict(os.environ, {name: str(value) for name, value in variables.items()}, clear=True):
        yield


@contextmanager
def short_folder():
    """A socket's path is limited to about 100 bytes."""
    folder = Path(tempfile.mkdtemp(prefix="bt", dir=None if sys.platform == "win32" else "/tmp")).resolve()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def daemon_data():
    with short_folder() as folder:
        start_daemon(folder / "data")
        yield folder / "data"
        daemon.stop(str(folder / "data"))


def start_daemon(data):
    with clean_environment(data.with_name("nobody"), data):
        daemon.ensure(str(data))


def renew_daemon_now_and_then(data):
    """A daemon looks again at each home that it has seen. Under Wine that soon takes all of its time."""
    if next(homes_made) % HOMES_A_DAEMON_ON_WINDOWS == 0:
        daemon.stop(str(data))
        shutil.rmtree(data, ignore_errors=True)
        start_daemon(data)


shared_data = pytest.fixture(daemon_data, scope="session", name="shared_data")


@pytest.fixture
def run_cli():
    """How a home runs the CLI. Tests of processes override it with `spawn`, which costs a start of Python a call."""
    return call_main


@pytest.fixture
def home(shared_data, tmp_path, monkeypatch, run_cli):
    """An empty home, which is also the working directory. One daemon reads all the homes of a pytest process."""
    if sys.platform == "win32":
        renew_daemon_now_and_then(shared_data)
    monkeypatch.chdir(tmp_path)
    with clean_environment(tmp_path, shared_data):
        home = Home(tmp_path, shared_data, run_cli=run_cli)
        yield home
        home.disconnect()
    # Else the daemon would go on watching these logs, and each test would be slower than the last.
    for folder in tmp_path.iterdir():
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def own(tmp_path, monkeypatch, run_cli):
    """Like `home`, with a data folder of its own. Its daemon starts on first use, which takes a second."""
    monkeypatch.chdir(tmp_path)
    with short_folder() as folder, clean_environment(tmp_path, folder / "data"):
        home = Home(tmp_path, folder / "data", run_cli=run_cli)
        yield home
        home.stop()


@pytest.fixture(scope="session")
def cluster_url(pytestconfig):
    """The address of an OpenSearch node. Each pytest process starts its own, unless `--opensearch` names one."""
    if url := pytestconfig.getoption("--opensearch"):
        yield url
        return
    from tests.support.cluster import Cluster  # which needs POSIX

    with Cluster() as cluster:
        yield cluster.url


@pytest.fixture(scope="session")
def sqlite_hub():
    """One hub for all the tests of a pytest process, as is `opensearch_hub`."""
    with short_folder() as folder, started_hub(folder) as hub:
        yield hub


@pytest.fixture(scope="session")
def opensearch_hub(cluster_url):
    with short_folder() as folder, started_hub(folder, cluster_url) as hub:
        yield hub
