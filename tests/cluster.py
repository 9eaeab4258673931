"""Several nodes on one PostgreSQL board."""

import json
import sys

import pytest
from harness import ROOT, Hub


class Cluster:
    def __init__(self, binary, folder, board):
        self.binary, self.folder, self.board = binary, folder, board
        self.nodes = []

    def add(self, config, server=""):
        """A node that is configured, but not started."""
        folder = self.folder / f"node{len(self.nodes)}"
        folder.mkdir()
        node = Hub(self.binary, folder)
        node.board = self.board
        node.configure(config, server)
        self.nodes.append(node)
        return node

    def start(self, count, config, server=""):
        return [self.add(config, server).start() for _ in range(count)]

    def worker(self, node, url=None):
        """Starts cluster_worker.py. Its ledger is in the cluster's folder."""
        env = {"PARLOR_URL": url or node.url, "PARLOR_TOKEN": node.token}
        program = ROOT / "tests/cluster_worker.py"
        return node.spawn(sys.executable, program, log="worker.log", env=env, cwd=self.folder)

    def lines(self, name):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []


@pytest.fixture
def cluster(binary, tmp_path, request):
    """Its board is in the test's own `postgres`, if the test has one."""
    if "postgres" in request.fixturenames:
        board = request.getfixturevalue("postgres").url
    else:
        board = request.getfixturevalue("shared_postgres").database()
    cluster = Cluster(binary, tmp_path, board)
    yield cluster
    for node in cluster.nodes:
        node.close()
        print(node.log())
    assert not any("panicked" in node.log() for node in cluster.nodes)


def stream(response):
    """Each server-sent event's name and JSON."""
    name = None
    for line in response.iter_lines():
        field, _, value = line.partition(": ")
        if field == "event":
            name = value
        elif field == "data":
            yield name, json.loads(value)
