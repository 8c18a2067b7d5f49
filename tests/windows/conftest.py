import sys

import pytest

from tests.support.harness import spawn

collect_ignore_glob = [] if sys.platform == "win32" else ["test_*.py"]  # `make windows` runs them under Wine


@pytest.fixture
def run_cli():
    """Each command runs through `backtrail.exe`, as a user's does."""
    return spawn
