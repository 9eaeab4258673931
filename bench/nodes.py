"""The demo agent's hand-off through the A2A door, on each kind of board."""

import asyncio
import json
import time
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from statistics import median
from typing import Any

from harness import DEMO, Hub
from services import Postgres

from rig import running, table

ALONE, CALLERS, SECONDS, ROUNDS, IDLE_SECONDS = 200, 64, 3, 3, 10


class Caller:
    """HTTP by hand, so that the caller takes little of the machine."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    @classmethod
    async def connect(cls, hub: Hub) -> "Caller":
        return cls(*await asyncio.open_connection("127.0.0.1", int(hub.url.rsplit(":")[-1])))

    async def send(self, text: str, **ids: str) -> Any:
        """Gives the last event of the stream."""
        message = {"messageId": uuid.uuid4().hex, "role": "ROLE_USER", "parts": [{"text": text}]}
        call = {"jsonrpc": "2.0", "id": 1, "method": "SendStreamingMessage"}
        body = json.dumps(call | {"params": {"message": message | ids}})
        self.writer.write(
            "POST /agents/summarizer/ HTTP/1.1\r\nHost: localhost\r\nA2A-Version: 1.0\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        reply = await asyncio.wait_for(self.reader.readuntil(b"\r\n0\r\n\r\n"), 60)
        last = reply.rpartition(b"data:")[2].partition(b"\n")[0]
        return json.loads(last)["result"]["statusUpdate"]

    async def hand_off(self) -> float:
        began = time.perf_counter()
        asked = await self.send("Summarize the report.")
        ended = await self.send("short", taskId=asked["taskId"])
        assert ended["status"]["state"] == "TASK_STATE_COMPLETED"
        return time.perf_counter() - began

    async def repeat(self, until: float) -> int:
        done = 0
        while time.perf_counter() < until:
            await self.hand_off()
            done += 1
        return done


def counters(server: Postgres) -> list[int]:
    """Statements that clients have sent, and transactions that have written."""
    query = "SELECT sum(calls), pg_snapshot_xmax(pg_current_snapshot()) FROM pg_stat_statements"
    return [int(number) for number in server.sql(query).split("|")]


async def measure(hubs: Sequence[Hub], server: Postgres) -> list[float]:
    callers = [await Caller.connect(hubs[n % len(hubs)]) for n in range(CALLERS)]
    await asyncio.gather(*(caller.hand_off() for caller in callers))
    at_start = counters(server)
    latency = median([await callers[0].hand_off() for _ in range(ALONE)])
    midway, began = counters(server), time.perf_counter()
    done = sum(await asyncio.gather(*(caller.repeat(began + SECONDS) for caller in callers)))
    rate = done / (time.perf_counter() - began)
    for caller in callers:
        caller.writer.close()
    alone = [(after - before) / ALONE for before, after in zip(at_start, midway, strict=True)]
    loaded = [
        (after - before) / done for before, after in zip(midway, counters(server), strict=True)
    ]
    return [1e3 * latency, rate, *alone, *loaded]


def one_round(nodes: int, server: Postgres) -> list[float]:
    """With no nodes, it is one hub on SQLite."""
    board = server.database() if nodes else None
    with ExitStack() as stack:
        hubs = [stack.enter_context(running(DEMO, board)) for _ in range(max(nodes, 1))]
        return asyncio.run(measure(hubs, server))


def main(server: Postgres) -> None:
    server.sql("CREATE EXTENSION pg_stat_statements")
    names = ["SQLite", "PostgreSQL, one node", "PostgreSQL, two nodes"]
    rounds = [[one_round(nodes, server) for nodes in range(len(names))] for _ in range(ROUNDS)]
    rows = []
    for nodes, name in enumerate(names):
        latency, rate, *work = map(median, zip(*(r[nodes] for r in rounds), strict=True))
        counts = [f"{work[at]:.1f}, {work[at + 1]:.1f}" if nodes else "" for at in (0, 2)]
        rows.append([name, f"{latency:.1f} ms", f"{rate:,.0f}", *counts])
    work_heads = [f"Statements, commits per task: {load}" for load in ("alone", "loaded")]
    table(["Board", "Median, one caller", f"Tasks/s, {CALLERS} callers", *work_heads], rows)

    with running(DEMO, server.database()):
        before = counters(server)[0]
        time.sleep(IDLE_SECONDS)
        print(f"\nAn idle node: {(counters(server)[0] - before) / IDLE_SECONDS:.1f} statements/s")


postgres = Postgres("shared_preload_libraries=pg_stat_statements")
try:
    main(postgres.start())
finally:
    postgres.close()
