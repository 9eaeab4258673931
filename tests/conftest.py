import os
import shutil

import pytest
from cluster import cluster  # noqa: F401
from harness import ROOT, Hub
from scripted_model import model  # noqa: F401
from services import nats, postgres, shared_postgres  # noqa: F401


def pytest_addoption(parser):
    parser.addoption("--board", choices=["sqlite", "postgres"], default="sqlite")


@pytest.fixture(scope="session")
def binary(tmp_path_factory):
    """A copy, so that a build that runs meanwhile does not change it."""
    built = os.environ.get("PARLOR_BIN", ROOT / "target/debug/parlor")
    return shutil.copy(built, tmp_path_factory.mktemp("bin") / "parlor")


@pytest.fixture
def hub(binary, tmp_path, request):
    """A hub that the test configures and starts."""
    hub = Hub(binary, tmp_path)
    if request.config.getoption("board") == "postgres":
        hub.board = request.getfixturevalue("shared_postgres").database()
    yield hub
    hub.close()
    print(hub.log())
    assert "panicked" not in hub.log()
