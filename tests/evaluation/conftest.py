import shutil

import pytest
from support import bar_model


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    return bar_model.train(tmp_path_factory.mktemp("bars") / "model")


@pytest.fixture
def model(trained, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(trained, tmp_path / "model")


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return bar_model.prepare(tmp_path_factory.mktemp("bars") / "data")
