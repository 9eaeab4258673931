"""Real servers, on free loopback ports and in temporary folders."""

import glob
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import free_port, is_alive, until


def postgres_programs():
    on_path = shutil.which("initdb")
    installed = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))
    assert on_path or installed, "PostgreSQL is not installed; scripts/test installs it"
    return Path(on_path or installed[-1]).resolve().parent


class Postgres:
    """`url` names a database that exists, and `database()` makes an empty one."""

    def __init__(self, *settings):
        # Not under pytest's own folder, which another user cannot enter.
        self.folder = Path(tempfile.mkdtemp(prefix="parlor-pg-"))
        self.port, self.process = free_port(), None
        self._programs, self._numbers = postgres_programs(), itertools.count()
        self._settings = [f"port={self.port}", "listen_addresses=127.0.0.1", *settings]
        self._settings += ["unix_socket_directories=", "dynamic_shared_memory_type=mmap"]
        # PostgreSQL refuses to run as root.
        self._options = {"cwd": self.folder} | ({"user": "postgres"} if os.geteuid() == 0 else {})
        if "user" in self._options:
            shutil.chown(self.folder, "postgres")
        initdb = [
            self._programs / "initdb",
            "-U",
            "parlor",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "-N",
            "data",
        ]
        subprocess.run(initdb, check=True, capture_output=True, **self._options)
        self.url = f"postgres://parlor@127.0.0.1:{self.port}/postgres"

    def start(self):
        argv = [self._programs / "postgres", "-D", "data", *(f"--{s}" for s in self._settings)]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(argv, stdout=log, stderr=log, **self._options)

        def is_ready():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            probe = [self._programs / "pg_isready", "-q", "-d", self.url]
            return subprocess.run(probe).returncode == 0

        until(is_ready, "PostgreSQL to start")
        return self

    def sql(self, statement, url=None):
        psql = [self._programs / "psql", "-XAtq", "-d", url or self.url, "-c", statement]
        return subprocess.run(psql, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()

    def database(self):
        name = f"board{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name}")
        return f"postgres://parlor@127.0.0.1:{self.port}/{name}"

    def kill(self):
        """SIGKILL for the server and each of its processes."""
        self.process.send_signal(signal.SIGSTOP)
        listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True)
        pairs = [map(int, line.split()) for line in listing.splitlines()]
        children = [pid for pid, parent in pairs if parent == self.process.pid]
        for pid in children:
            os.kill(pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()
        until(lambda: not any(map(is_alive, children)), "PostgreSQL's processes to end")

    def close(self):
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
        shutil.rmtree(self.folder)


class Nats:
    def __init__(self, folder):
        assert shutil.which("nats-server"), "nats-server is not installed; scripts/test installs it"
        self.folder, self.port, self.process = folder, free_port(), None
        self.url = f"nats://127.0.0.1:{self.port}"

    def start(self):
        argv = ["nats-server", "-a", "127.0.0.1", "-p", str(self.port), "-js", "-sd", self.folder]
        self.process = subprocess.Popen(argv, stderr=subprocess.DEVNULL)

        def is_listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        until(is_listening, "NATS to start")
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="session")
def shared_postgres():
    """For tests that only need a database of their own. It is never killed, so it need not sync."""
    server = Postgres("fsync=off", "full_page_writes=off", "autovacuum=off").start()
    yield server
    server.close()


@pytest.fixture
def postgres():
    """A server that the test may kill."""
    server = Postgres().start()
    yield server
    server.close()


@pytest.fixture
def nats(tmp_path_factory):
    server = Nats(tmp_path_factory.mktemp("nats")).start()
    yield server
    server.kill()
