"""From SIGKILL of a worker in the middle of a step until another has begun the task again."""

import os
import signal
import sys
import time
from statistics import median

from harness import ROOT, Hub, until

from rig import running, table

ROUNDS = 10


def gap(hub: Hub) -> float:
    hub.spawn(sys.executable, ROOT / "bench/worker.py", "victim", log="worker.log")
    until(lambda: len(hub.get("/agents")[0]["workers"]) == 2)
    task = hub.send("victim")
    pid = int(until(lambda: hub.task(task).get("progress")))
    killed_at = time.time()
    os.kill(pid, signal.SIGKILL)
    return float(hub.reach(task, "completed")["text"]) - killed_at


with running('[agents.victim]\nkind = "worker"') as hub:
    hub.spawn(sys.executable, ROOT / "bench/worker.py", "victim", log="worker.log")
    gaps = [gap(hub) for _ in range(ROUNDS)]
table(["Kills", "Median", "Longest"], [[ROUNDS, f"{median(gaps):.2f} s", f"{max(gaps):.2f} s"]])
