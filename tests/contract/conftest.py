"""What every engine must answer alike. A test writes logs with `home`, and asks only through `engine`.

What needs the machine that has the logs (explicit paths, doctor, purge, the daemon's files) is in tests/local.
"""

from contextlib import closing

import pytest

from tests.support.engines import HubEngine, LocalEngine


@pytest.fixture
def engine(request, engine_name, home):
    """A `Queries` over the home's logs, for each engine that `--engines` names.

    A call with `fresh=True`, and any command of the CLI, sees all that was written to the home before it.
    """
    if engine_name == "local":
        yield LocalEngine(home)
        return
    with closing(HubEngine(home, request.getfixturevalue(f"{engine_name}_hub"))) as engine:
        yield engine


@pytest.fixture
def plain_logs(home):
    """Make the folder `logs` a source, so that no call has to name a path."""
    home.configure(sources=[{"path": "logs"}])
