"""Runs the real binary in a temporary folder."""

import contextlib
import json
import os
import random
import signal
import socket
import ssl
import subprocess
import textwrap
import time
from pathlib import Path

import httpx

ROOT = Path(__file__).resolve().parent.parent
PATIENCE = 60
# Loading the system's certificates for each client would take most of the tests' time.
NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

DEMO = """
[agents.summarizer]
kind = "demo"
doors = ["a2a", "nlip"]
"""


def until(condition, what="the condition", patience=PATIENCE):
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def _can_bind(probe, port):
    try:
        probe.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True


def _unused_ports(block=64):
    """A process takes a block of TCP ports at a time, and marks it with a UDP socket."""
    firsts = range(20_000, 32_768 - block, block)
    with contextlib.ExitStack() as marks:
        for first in random.SystemRandom().sample(firsts, len(firsts)):
            if not _can_bind(marks.enter_context(socket.socket(type=socket.SOCK_DGRAM)), first):
                continue
            for port in range(first, first + block):
                with socket.socket() as probe:
                    is_free = _can_bind(probe, port)
                if is_free:
                    yield port


_ports = _unused_ports()


def free_port():
    """One that stays free until it is used, and while its server is down.

    It lies below those that the system hands out, and no other test is given it.
    """
    return next(_ports)


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def clean_env(**extra):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PARLOR_", "NO_COLOR"))}
    return inherited | extra


class Hub:
    """One board. Its port and token stay the same across restarts."""

    def __init__(self, binary, folder):
        self.binary, self.folder = binary, folder
        self.url = f"http://127.0.0.1:{free_port()}"
        self.board = self.token = self.process = self.http = None
        self._children = []

    def configure(self, config, server=""):
        """Writes parlor.toml. `server` holds more keys for its [server] table."""
        listen = self.url.partition("://")[2]
        server += f'\nboard = "{self.board}"' if self.board else ""
        self.write(
            "parlor.toml", f'[server]\nlisten = "{listen}"\n{server}\n{textwrap.dedent(config)}'
        )

    def write(self, name, text):
        path = self.folder / name
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        if path.read_text().startswith("#!"):
            path.chmod(0o755)
        return path

    def lines(self, name):
        """The lines of a file that an agent appends to."""
        try:
            return (self.folder / name).read_text().splitlines()
        except FileNotFoundError:
            return []

    def start(self, config=None, server="", **options):
        if config is not None:
            self.configure(config, server)
        ready = self.folder / ".parlor/hub.json"
        ready.unlink(missing_ok=True)
        self.process = self.spawn(self.binary, "up", log="hub.log", **options)
        until(lambda: ready.exists() or self.process.poll() is not None, "the hub to start")
        assert self.process.poll() is None, self.log()
        self.token = json.loads(ready.read_text())["token"]
        if self.http:
            self.http.close()
        headers = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx.Client(
            base_url=f"{self.url}/api/v1", headers=headers, timeout=PATIENCE, verify=NO_TLS
        )
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def log(self):
        return "\n".join(self.lines("hub.log"))

    def spawn(self, *argv, log=None, env=None, **options):
        """Starts a process in the hub's folder. It is killed when the test ends."""
        with contextlib.ExitStack() as files:
            if log:
                output = files.enter_context((self.folder / log).open("ab"))
                options |= {"stdout": output, "stderr": output}
            options = {"stdin": subprocess.DEVNULL, "cwd": self.folder} | options
            child = subprocess.Popen(
                [str(arg) for arg in argv], env=clean_env(**env or {}), **options
            )
        self._children.append(child)
        return child

    def close(self):
        for child in reversed(self._children):
            child.send_signal(signal.SIGKILL)
            child.wait()
        if self.http:
            self.http.close()

    def run(self, *args, status=0, stdin="", env=None):
        """Runs a command, and checks its exit status."""
        done = subprocess.run(
            [self.binary, *map(str, args)],
            cwd=self.folder,
            env=clean_env(**env or {}),
            input=stdin,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == status, (
            f"{args} gave {done.returncode}:\n{done.stdout}{done.stderr}"
        )
        return done

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def get(self, path, **query):
        return self._body(self.http.get(path, params=query))

    def post(self, path, **body):
        return self._body(self.http.post(path, json=body))

    @staticmethod
    def _body(response):
        assert response.is_success, response.text
        return response.json()

    def send(self, agent, text="", **more):
        return self.post("/tasks", agent=agent, text=text, **more)["id"]

    def answer(self, to, text):
        return self.post("/answers", to=to, text=text)

    def task(self, task):
        return self.get(f"/tasks/{task}")

    def events(self, task, kind=None):
        found = []
        while page := self.get(f"/tasks/{task}/events", after=len(found)):
            found += page
        return [event for event in found if kind in (None, event["kind"])]

    def reach(self, task, goal):
        """Waits until the task's state, or its reason's kind, is `goal`, and returns the task."""

        def arrived():
            now = self.task(task)
            if goal in (now["state"], now.get("reason", {}).get("kind")):
                return now
            assert now["state"] in ("queued", "running", "waiting"), f"expected {goal}: {now}"

        return until(arrived, f"task {task} to reach {goal}")
