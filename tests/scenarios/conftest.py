import json
import subprocess
import sys
from pathlib import Path

import pytest
from harness import PATIENCE, ROOT, clean_env, until

PROGRAMS = {
    "python": [sys.executable, ROOT / "tests/scenarios/scenario_worker.py"],
    "typescript": ["node", ROOT / "sdk/typescript/build/test/scenario-worker.js"],
    "rust": [ROOT / "target/debug/examples/scenario_worker"],
}

AGENTS = """
[agents.main]
kind = "worker"
calls = ["helper"]
{main}

[agents.helper]
kind = "worker"
calls = ["helper"]

[agents.absent]
kind = "worker"
"""


class Fleet:
    """A hub, and the scenario program of one language. `main` may call `helper`."""

    def __init__(self, hub, language):
        self.hub, self.language, self.program = hub, language, PROGRAMS[language]
        self._spawned = 0

    def up(self, main="", server=""):
        return self.hub.start(AGENTS.format(main=main), server)

    def spawn(self, *args, env=None):
        """Starts the program. `said()` on the process gives its output so far."""
        self._spawned += 1
        log = f"program-{self._spawned}.log"
        process = self.hub.spawn(*self.program, *args, log=log, env=env)
        process.said = lambda: "\n".join(self.hub.lines(log))
        return process

    def worker(self, slots=8, version="1", agents=("main", "helper"), env=None):
        return self.spawn("work", slots, version, *agents, env=env)

    def start(self, **config):
        """A hub with one worker, which it returns."""
        self.up(**config)
        return self.worker()

    def send(self, text, **more):
        return self.hub.send("main", text, **more)

    def run(self, text, goal="completed", **more):
        return self.hub.reach(self.send(text, **more), goal)

    def result(self, task):
        return self.hub.reach(task, "completed")["text"]

    def data(self, task):
        """The JSON that the task returned."""
        artifacts = self.hub.reach(task, "completed")["artifacts"]
        [[part]] = [artifact["parts"] for artifact in artifacts if artifact["name"] == "result"]
        return part["data"]

    def question(self, task, text):
        """Waits until the task is waiting, with that question open to a person."""

        def asked():
            now = self.hub.task(task)
            assert now["state"] in ("queued", "running", "waiting"), now
            found = [q for q in now.get("questions", []) if q["text"] == text]
            for_person = found and not found[0]["to"].startswith("task")
            return now["state"] == "waiting" and for_person and found[0]

        return until(asked, f"task {task} to ask {text!r}")

    def reply(self, task, question, answer):
        self.hub.answer(self.question(task, question)["id"], answer)

    def marks(self):
        return self.hub.lines("marks.txt")

    def until_marked(self, word, times=1):
        until(lambda: self.marks().count(word) >= times, f"the mark {word}")

    def at_gate(self):
        """A `steps` task that is in the middle of its second step."""
        task = self.send("steps")
        self.until_marked("two")
        return task

    def open_gate(self):
        self.hub.write("open", "")

    def workers(self):
        return next(a for a in self.hub.get("/agents") if a["name"] == "main")["workers"]

    def client(self, *args, status=0, env=None):
        done = subprocess.run(
            [*self.program, "client", *map(str, args)],
            cwd=self.hub.folder,
            env=clean_env(**env or {}),
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)


@pytest.fixture(params=PROGRAMS)
def fleet(hub, request):
    fleet = Fleet(hub, request.param)
    assert Path(fleet.program[-1]).exists(), f"build {fleet.program[-1]}: see README.md"
    yield fleet
    for log in sorted(hub.folder.glob("program-*.log")):
        print(f"{log.name}:\n{log.read_text()[-4000:]}")
