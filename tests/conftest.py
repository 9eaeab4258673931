import os
import shutil
import time

import pytest
from cluster import cluster  # noqa: F401
from harness import PATIENCE, ROOT, Hub, until
from scripted_model import model  # noqa: F401
from services import nats, postgres, shared_postgres  # noqa: F401

# Parameters that vary only a library or a transport. On PostgreSQL, the first value is enough.
BESIDE_THE_STORE = {"binding", "client", "fleet", "transport", "vendor"}


def pytest_addoption(parser):
    parser.addoption("--board", choices=["sqlite", "postgres"], default="sqlite")


def pytest_collection_modifyitems(config, items):
    """The run on PostgreSQL leaves out the tests whose board would be the same as before."""
    if config.getoption("board") == "sqlite":
        return

    firsts = {}

    def differs(item):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        is_first = all(
            firsts.setdefault((item.function, name), parameters[name]) == parameters[name]
            for name in BESIDE_THE_STORE & parameters.keys()
        )
        return is_first and "hub" in item.fixturenames and "on_sqlite" not in item.fixturenames

    config.hook.pytest_deselected(items=[item for item in items if not differs(item)])
    items[:] = filter(differs, items)


@pytest.fixture(scope="session")
def binary(tmp_path_factory):
    """A copy, so that a build that runs meanwhile does not change it."""
    built = os.environ.get("PARLOR_BIN", ROOT / "target/debug/parlor")
    return shutil.copy(built, tmp_path_factory.mktemp("bin") / "parlor")


@pytest.fixture
def on_sqlite():
    """For a test that does not depend on the store. The run on PostgreSQL leaves it out."""


@pytest.fixture
def within_one_day():
    """For a test of a daily cap, which midnight would lift."""
    until(lambda: -time.time() % 86_400 > PATIENCE, "midnight to pass", 2 * PATIENCE)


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
