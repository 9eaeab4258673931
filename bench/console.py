"""How long each page of the console takes to serve, with 100,000 tasks on the board.

bench/run console [TASKS [POSTGRES_URL]]. The database must be empty.
"""

import sys
import time
from statistics import median

import httpx
from harness import ROOT, Hub

from rig import running, table

CONFIG = """
[agents.parent]
kind = "worker"
calls = ["leaf"]
budget = { tasks = 2000, turns = 2000 }

[agents.leaf]
kind = "worker"

[agents.summarizer]
kind = "demo"
doors = ["a2a", "nlip"]

[agents.absent]
kind = "worker"
"""
TASKS = int(sys.argv[1]) if sys.argv[1:] else 100_000
BOARD = sys.argv[2] if sys.argv[2:] else None
TREE, THREAD, ROUNDS = 1_000, 20, 20


def fill(hub: Hub) -> dict[str, str]:
    """Of the tasks, 1% ask a question, 1% have failed, 4% have no worker and the rest completed."""
    hub.spawn(sys.executable, ROOT / "bench/worker.py", "parent", "leaf", log="worker.log")
    for number in range(THREAD):
        chat = hub.reach(hub.send("leaf", f"Message {number}", thread="chat"), "completed")
    for _ in range(TASKS // 100):
        asking = hub.send("summarizer", "Bees carry pollen. Orchards need bees.")
        hub.send("absent", "Too late", deadline="1ms")
        for _ in range(4):
            hub.send("absent", "Translate the spring catalogue into French")
    trees, rest = divmod(TASKS - THREAD - TASKS // 100 * 6, TREE)
    for size in filter(None, [rest] + [TREE] * trees):
        widest = hub.reach(hub.send("parent", str(size - 1)), "completed")["id"]
    return {
        "Board": "/",
        "Board, as columns": "/?view=columns",
        "Board, one reason": "/?reason=no_worker",
        "Board, one agent's completed tasks": "/?agent=summarizer&state=completed",
        "Board, a search that finds nothing": "/?q=zebra",
        "Board, the same as columns": "/?q=zebra&view=columns",
        "Task that asks": f"/tasks/{asking}",
        "Task with 999 children": f"/tasks/{widest}",
        "Task, its events": f"/tasks/{widest}?tab=events",
        "Inbox": "/console/inbox",
        "Fleet": "/console/fleet",
        "Fleet, 7 days": "/console/fleet?span=7d",
        "Agent": "/console/fleet/leaf",
        "Chat": "/console/chat",
        "Chat, a thread of 20": f"/console/chat/leaf?thread={chat['thread']}",
        "Audit": "/console/audit",
    }


def measure(browser: httpx.Client, path: str) -> list[str]:
    times = []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        page = browser.get(path).raise_for_status()
        times.append((time.perf_counter() - began) * 1_000)
    return [f"{median(times):.0f} ms", f"{max(times):.0f} ms", f"{len(page.content) / 1e3:.0f} kB"]


with running(CONFIG, BOARD) as hub, httpx.Client(base_url=hub.url, timeout=60) as browser:
    pages = fill(hub)
    browser.get(hub.post("/console-links")["url"])
    rows = [[name, *measure(browser, path)] for name, path in pages.items()]
table([f"Page, with {TASKS:,} tasks", "Median", f"Slowest of {ROUNDS}", "Size"], rows)
