import pytest

from tests.support.harness import spawn


@pytest.fixture
def run_cli():
    """Processes are the subject here, so each command gets its own."""
    return spawn
