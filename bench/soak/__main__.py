"""Random SIGKILLs of hubs and workers under load, held against the callers' own ledger.

Usage: soak [KILLS], which are shared between one hub on SQLite and two on PostgreSQL.
"""

import itertools
import json
import random
import sys
import time
import uuid
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import httpx
from doors import DOORS, Json
from harness import ROOT, Hub
from services import Postgres

from rig import running, table

KILLS = int(sys.argv[1]) if sys.argv[1:] else 1_000
AGENTS, MEAN_GAP_S, PATIENCE_S = ("clerk", "summarizer"), 0.2, 180
SERVER = 'domain = "home.test"\nlease = "3s"'
CONFIG = f"""
[agents.clerk]
kind = "worker"
attempts = 1000
doors = {json.dumps(list(DOORS))}

[agents.summarizer]
kind = "demo"
pace = "10ms"
doors = {json.dumps(list(DOORS))}
"""


@dataclass
class Callers:
    hubs: Sequence[Hub]
    is_over: bool = False
    # The last reply of each hand-off, by its request.
    ledger: dict[str, str] = field(default_factory=dict)

    def keep_calling(self, door: str, agent: str) -> None:
        headers = {
            "Authorization": f"Bearer {self.hubs[0].token}",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": "2025-11-25",
            "A2A-Version": "1.0",
        }
        with httpx.Client(headers=headers, timeout=60) as http:
            while not self.is_over:
                name = f"n{uuid.uuid4().hex}"
                hand_off = DOORS[door](lambda *args: self.insist(http, *args), agent, name)
                _, self.ledger[name] = hand_off

    def insist(self, http: httpx.Client, path: str, body: Json | None, words: str) -> str:
        key, deadline = {"Idempotency-Key": uuid.uuid4().hex}, time.monotonic() + PATIENCE_S
        while True:
            method, url = "POST" if body else "GET", random.choice(self.hubs).url + path
            try:
                reply = http.request(method, url, json=body, headers=key).text
            except httpx.TransportError:
                reply = ""
            if words in reply:
                return reply
            assert time.monotonic() < deadline, f"stuck: {path} {body} gives {reply}"
            time.sleep(0.03)


def audit(hub: Hub, ledger: dict[str, str]) -> Counter[str]:
    """Every hand-off has one task, with one answer, each step saved once, and one result."""
    doors, requests, page = Counter[str](), Counter[str](), dict[str, Any]()
    while not page or page.get("next"):
        page = hub.get("/tasks", limit=1_000, **({"cursor": page["next"]} if page else {}))
        for listed in page["tasks"]:
            task, events = hub.task(listed["id"]), hub.events(listed["id"])
            name, kinds = events[0]["parts"][0]["text"], Counter(it["kind"] for it in events)
            assert task["state"] == "completed", task
            assert task["text"].split()[-1] in ledger[name], (task, ledger[name])
            assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
            assert kinds["step"] == (2 if task["agent"] == "clerk" else 4), events
            assert [kinds[kind] for kind in ("answered", "artifact", "ended")] == [1, 1, 1], events
            requests[name] += 1
            doors[task["caller"]["via"]] += 1
    assert requests == Counter(ledger.keys()), "a task was lost, or started twice"
    return doors


def soak(boards: Sequence[str | None], kills: int) -> list[object]:
    with ExitStack() as stack:
        hubs = [stack.enter_context(running(CONFIG, board, SERVER)) for board in boards]

        def worker(hub: Hub) -> Any:
            env = {"PARLOR_URL": hub.url, "PARLOR_TOKEN": hub.token}
            return hub.spawn(sys.executable, ROOT / "tests/cluster_worker.py", log="work", env=env)

        homes = list(itertools.islice(itertools.cycle(hubs), 4))
        workers, callers, killed = [worker(hub) for hub in homes], Callers(hubs), Counter[str]()
        with ThreadPoolExecutor(len(DOORS) * len(AGENTS)) as pool:
            calls = [
                pool.submit(callers.keep_calling, *it) for it in itertools.product(DOORS, AGENTS)
            ]
            try:
                while killed.total() < kills and not any(call.done() for call in calls):
                    time.sleep(random.expovariate(1 / MEAN_GAP_S))
                    if random.random() < 0.6:
                        (hub := random.choice(hubs)).kill()
                        hub.start()
                        killed["hub"] += 1
                    else:
                        at = random.randrange(len(workers))
                        workers[at].kill()
                        workers[at] = worker(homes[at])
                        killed["worker"] += 1
            finally:
                callers.is_over = True
            for call in calls:
                call.result()
        assert not any("panicked" in hub.log() for hub in hubs)
        doors = audit(hubs[0], callers.ledger)
    return [killed["hub"], killed["worker"], doors.total(), min(doors[door] for door in DOORS)]


postgres = Postgres()
try:
    rows = [
        ["SQLite", *soak([None], KILLS // 2)],
        ["PostgreSQL, two nodes", *soak([postgres.start().url] * 2, KILLS // 2)],
    ]
finally:
    postgres.close()
table(["Board", "Hubs killed", "Workers killed", "Tasks", "Fewest at one door"], rows)
print("\nNothing was lost, stuck, started twice or given two results.")
