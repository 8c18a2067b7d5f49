"""Every test here runs once for each commit in .ci/releases, which it takes from git."""

import subprocess

import pytest

from tests.release.programs import Program
from tests.support.harness import PROJECT, spawn

RELEASES = [line for line in (PROJECT / ".ci/releases").read_text().splitlines() if line and not line.startswith("#")]


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    tree = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", request.param], cwd=PROJECT, stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "-x"], cwd=tree, input=archive.stdout, check=True)
    program = Program(tree)

    # The project is installed in this environment too, and must not stand in for the release.
    python = program.command[0]
    probe = "import backtrail, backtrail_service; print(backtrail.__file__); print(backtrail_service.__file__)"
    found = subprocess.check_output([python, "-P", "-c", probe], env=program.environment, text=True)
    assert all(path.startswith(str(tree)) for path in found.splitlines())
    return program


@pytest.fixture
def run_cli():
    """Run the installed program, as users of a release do."""
    return spawn
