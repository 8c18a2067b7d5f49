"""What every engine must answer alike. A test writes logs with `home`, and asks only through `engine`.

What needs the machine that has the logs (explicit paths, doctor, purge, the daemon's files) is in tests/local.
"""

import pytest

from tests.support.engines import LocalEngine


@pytest.fixture
def local_engine(home):
    return LocalEngine(home)


@pytest.fixture(params=["local"])
def engine(request):
    """To add an engine, add its name here and a fixture `<name>_engine` that gives a `Queries` over the home's logs.

    A call with `fresh=True`, and any command of the CLI, must see all that was written to the home before it.
    """
    return request.getfixturevalue(f"{request.param}_engine")


@pytest.fixture
def plain_logs(home):
    """Make the folder `logs` a source, so that no call has to name a path."""
    home.configure(sources=[{"path": "logs"}])
