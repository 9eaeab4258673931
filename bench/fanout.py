"""A fan-out of 10,000 children against one of 1,000: running them, and cancelling them."""

import sys
import time
from statistics import median

from harness import ROOT, Hub, until

from rig import running, table

CONFIG = """
[agents.parent]
kind = "worker"
calls = ["leaf"]
budget = { tasks = 20000, turns = 20000 }

[agents.leaf]
kind = "worker"
"""
WIDTHS, ROUNDS = (1_000, 10_000), 3


def start(hub: Hub, *agents: str) -> None:
    hub.spawn(sys.executable, ROOT / "bench/worker.py", *agents, log="worker.log")
    ready = lambda: [a["name"] for a in hub.get("/agents") if a["status"] == "ready"]  # noqa: E731
    until(lambda: set(agents) <= set(ready()))


def complete(width: int) -> float:
    with running(CONFIG) as hub:
        start(hub, "parent", "leaf")
        began = time.perf_counter()
        assert hub.reach(hub.send("parent", str(width)), "completed")["text"] == str(width)
        return time.perf_counter() - began


def cancel(width: int) -> float:
    with running(CONFIG) as hub:
        start(hub, "parent")
        root = hub.reach(hub.send("parent", str(width)), "children")
        assert root["children"] == width
        began = time.perf_counter()
        hub.post(f"/tasks/{root['id']}/cancel")
        until(lambda: not hub.get("/tasks", state="queued", limit=1)["tasks"])
        return time.perf_counter() - began


rows = []
for name, measure in (("Start, run and gather", complete), ("Cancel", cancel)):
    rounds = [[measure(width) for width in WIDTHS] for _ in range(ROUNDS)]
    times = [f"{median(column):.2f} s" for column in zip(*rounds, strict=True)]
    rows.append([name, *times, f"{median(wide / narrow for narrow, wide in rounds):.1f}"])
table(["", *(f"{width:,} children" for width in WIDTHS), "Ratio"], rows)
