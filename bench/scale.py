"""What a hub costs as its board, its waiting tasks and its streams grow. Usage: scale [TASKS]"""

import contextlib
import json
import os
import resource
import socket
import sys
import time
from collections.abc import Callable, Iterator
from statistics import median

from harness import DEMO, Hub

from rig import BINARY, cpu_seconds, load, megabytes, running, table

FEW, MANY = 1_000, int(sys.argv[1]) if sys.argv[1:] else 1_000_000
WAITING, STREAMS, ROUNDS, IDLE_SECONDS, MEBIBYTE = 100_000, 10_000, 5, 5, 1 << 20


def timed(action: Callable[[], object], runs: int = 40) -> float:
    def once() -> float:
        began = time.perf_counter()
        action()
        return 1e3 * (time.perf_counter() - began)

    return median(once() for _ in range(runs))


def command(*args: str) -> Callable[[Hub], float]:
    return lambda hub: timed(lambda: hub.run(*args), 10)


def listing(**query: str) -> Callable[[Hub], float]:
    return lambda hub: timed(lambda: hub.http.get("/tasks", params=query).raise_for_status())


def restart(hub: Hub) -> float:
    hub.kill()
    return timed(hub.start, 1)


MEASURES: dict[str, Callable[[Hub], float]] = {
    "Hand-off median": lambda hub: load(hub, 1, 200)["p50_ms"],
    "`parlor board`": command("board"),
    "`parlor why`": command("why"),
    "Listing 100 tasks": listing(),
    "Listing an agent's failed tasks": listing(agent="summarizer", state="failed"),
    "Ready after `kill -9`": restart,
}


def stored_bytes(hub: Hub) -> int:
    return sum(path.stat().st_size for path in (hub.folder / ".parlor").glob("board.*"))


def history() -> None:
    with running(DEMO) as few, running(DEMO) as many:
        for hub, tasks in ((few, FEW), (many, MANY)):
            rate = load(hub, 64, tasks)["tasks_per_s"]
            load(hub, 4, 20, "unanswered")
        print(f"Filled at {rate:,.0f} tasks/s, to {stored_bytes(many) / MANY:,.0f} bytes a task.")
        print(f"The hub then had {megabytes(many):.0f} MB.\n")
        rows = []
        for name, measure in MEASURES.items():
            rounds = [(measure(few), measure(many)) for _ in range(ROUNDS)]
            times = [f"{median(column):.2f} ms" for column in zip(*rounds, strict=True)]
            rows.append([name, *times, f"{median(large / small for small, large in rounds):.2f}"])
    table(["", f"{FEW:,} tasks", f"{MANY:,} tasks", "Ratio"], rows)


def subscribe(hub: Hub, task: str) -> socket.socket:
    body = json.dumps(
        {"jsonrpc": "2.0", "id": 1, "method": "SubscribeToTask", "params": {"id": task}}
    )
    stream = socket.create_connection(("127.0.0.1", int(hub.url.rsplit(":")[-1])))
    stream.sendall(
        "POST /agents/slow/ HTTP/1.1\r\nHost: localhost\r\nA2A-Version: 1.0\r\n"
        f"Authorization: Bearer {hub.token}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
    )
    reply = stream.recv(65_536)
    assert b"text/event-stream" in reply, reply
    return stream


def with_streams() -> float:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    config = '[agents.slow]\nkind = "worker"\ndoors = ["a2a"]'
    with running(config) as hub, contextlib.ExitStack() as streams:
        for _ in range(STREAMS):
            streams.enter_context(subscribe(hub, hub.send("slow")))
        return megabytes(hub)


def gibibyte() -> Iterator[bytes]:
    return (os.urandom(MEBIBYTE) for _ in range(1_024))


def memory() -> None:
    with running(DEMO) as hub:
        idle, before = megabytes(hub), cpu_seconds(hub)
        time.sleep(IDLE_SECONDS)
        idle_cpu = (cpu_seconds(hub) - before) / IDLE_SECONDS
        blob = hub.http.post("/blobs", content=gibibyte()).raise_for_status().json()
        with hub.http.stream("GET", f"/blobs/{blob['id']}") as download:
            assert sum(map(len, download.iter_bytes())) == 1_024 * MEBIBYTE
        upload = megabytes(hub, "VmHWM") - idle
        load(hub, 64, WAITING, "unanswered")
        waiting = megabytes(hub)
    rows = [
        ["Idle", f"{idle:.0f} MB, and {idle_cpu:.3%} of a core"],
        [f"{WAITING:,} waiting tasks", f"{waiting:.0f} MB"],
        [f"{STREAMS:,} open streams", f"{with_streams():.0f} MB"],
        ["1 GiB up and down again", f"{upload:.0f} MB more, at the peak"],
        ["The binary", f"{os.path.getsize(BINARY) / 1e6:.1f} MB"],
    ]
    table(["", "Size"], rows)


def throughput() -> None:
    with running(DEMO) as hub:
        load(hub, 64, 2_000)
        before = cpu_seconds(hub)
        rates = [load(hub, 64, 10_000)["tasks_per_s"] for _ in range(ROUNDS)]
        cpu_ms = 1e3 * (cpu_seconds(hub) - before) / (10_000 * ROUNDS)
    print(f"64 callers: {median(rates):,.0f} tasks/s, at {cpu_ms:.2f} ms of CPU a task.")


for part in (throughput, memory, history):
    part()
    print(flush=True)
