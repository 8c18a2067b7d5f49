"""Hubs and machines. A test that takes `hub` or `own_hub` runs on each hub engine that `--engines` names."""

import pytest

from tests.conftest import short_folder
from tests.support.hubs import started_hub


@pytest.fixture
def hub(request, hub_engine):
    """The hub that all tests share. Give machines a `unique_name`, and ask only about them."""
    return request.getfixturevalue(f"{hub_engine}_hub")


@pytest.fixture
def own_hub(request, hub_engine):
    """A hub for this test alone, which takes a second or more to start."""
    cluster = request.getfixturevalue("cluster_url") if hub_engine == "opensearch" else ""
    with short_folder() as folder, started_hub(folder, cluster) as hub:
        yield hub
