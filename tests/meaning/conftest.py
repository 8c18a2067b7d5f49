"""These tests run the real models, which they install in $BACKTRAIL_MODELS, else in .tools/models."""

import os
from pathlib import Path

import pytest

from backtrail.network import NETWORK_VARIABLE
from tests.conftest import clean_environment, short_folder
from tests.support.harness import PROJECT, Home

MODELS = Path(os.environ.get("BACKTRAIL_MODELS") or PROJECT / ".tools" / "models").resolve()
NETWORK = {name: value for name, value in os.environ.items() if NETWORK_VARIABLE.fullmatch(name)}


@pytest.fixture(scope="session")
def models():
    with short_folder() as folder, clean_environment(folder, folder / "data"):
        home = Home(folder, folder / "data", timeout=1800)
        try:
            client = home.client  # so the daemon starts without the variables that the download needs
            os.environ.update(NETWORK, BACKTRAIL_MODELS=str(MODELS))
            assert not client.install_models().finish().problem
            home.configure(multilingual=True)
            assert not client.install_models().finish().problem
        finally:
            home.stop()
    return MODELS


@pytest.fixture
def own(models, own):
    os.environ["BACKTRAIL_MODELS"] = str(models)
    return own
