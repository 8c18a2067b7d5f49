import pytest

from tests.conftest import daemon_data

# Starting a daemon takes longer than most of these modules do.
shared_data = pytest.fixture(daemon_data, scope="session", name="shared_data")
