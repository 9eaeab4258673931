"""Ten times the tasks that a hub and its worker can finish. Usage: overload [SECONDS]"""

import contextlib
import json
import selectors
import socket
import struct
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median

from fleet import agent_named, tasks, until_idle, worker
from harness import PATIENCE, ROOT, Hub, until

from rig import megabytes, running, table

SECONDS, TIMES = float(sys.argv[1]) if sys.argv[1:] else 5, 10
CALLERS, CALM_SECONDS = 64, 3
CONNECTIONS, STREAMS = 128, 1_000
DATA, HEADERS, RST_STREAM, SETTINGS, PING, WINDOW_UPDATE = 0, 1, 3, 4, 6, 8
END_STREAM = ACK = 1
END_HEADERS = 4
# So small that the bodies of all a connection's streams fit the window that it starts with.
BODY = b'{"agent":"leaf","text":"x"}'


@dataclass
class Ledger:
    sent: int = 0
    accepted: list[str] = field(default_factory=list)
    refused: Counter[str] = field(default_factory=Counter)
    refusal_seconds: list[float] = field(default_factory=list)
    unexplained: int = 0

    @property
    def pending(self) -> int:
        return self.sent - len(self.accepted) - len(self.refusal_seconds) - self.unexplained

    def note(self, reply: bytes, seconds: float) -> None:
        body = json.loads(reply or b"{}")
        if "id" in body:
            self.accepted.append(body["id"])
        elif "error" in body:
            self.refused[body["error"]["message"]] += 1
            self.refusal_seconds.append(seconds)
        else:
            self.unexplained += 1


def frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload


class Connection:
    """HTTP/2 by hand, so that a request waits for no reply and costs the caller little."""

    def __init__(self, hub: Hub, token: str, ledger: Ledger) -> None:
        self.socket = socket.create_connection(("127.0.0.1", int(hub.url.rsplit(":")[-1])))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.setblocking(False)
        fields = {":method": "POST", ":scheme": "http", ":authority": "localhost"}
        fields |= {":path": "/api/v1/tasks", "authorization": f"Bearer {token}"}
        # Literal fields, each shorter than 127 bytes. A reply's head is never decoded.
        self.head = "".join(f"\0{len(k):c}{k}{len(v):c}{v}" for k, v in fields.items()).encode()
        self.unsent = bytearray(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS, 0, 0))
        self.unsent += frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", 1 << 30))
        self.ledger, self.unread, self.next_stream = ledger, b"", 1
        self.streams: dict[int, tuple[float, bytearray]] = {}

    def submit(self, wanted: int, now: float) -> None:
        for _ in range(min(wanted, STREAMS - len(self.streams))):
            stream, self.next_stream = self.next_stream, self.next_stream + 2
            self.unsent += frame(HEADERS, END_HEADERS, stream, self.head)
            self.unsent += frame(DATA, END_STREAM, stream, BODY)
            self.streams[stream] = now, bytearray()
            self.ledger.sent += 1

    def flush(self) -> None:
        if self.unsent:
            with contextlib.suppress(BlockingIOError):
                del self.unsent[: self.socket.send(self.unsent)]

    def receive(self) -> None:
        received = self.socket.recv(1 << 20)
        assert received, f"the hub hung up on {len(self.streams)} requests"
        data, at, now = self.unread + received, 0, time.perf_counter()
        while at + 9 <= len(data):
            size_and_kind, flags, stream = struct.unpack_from(">IBI", data, at)
            end, kind = at + 9 + (size_and_kind >> 8), size_and_kind & 255
            if end > len(data):
                break
            payload, at = data[at + 9 : end], end
            if stream in self.streams:
                began, reply = self.streams[stream]
                reply += payload if kind == DATA else b""
                if kind == RST_STREAM or (kind in (DATA, HEADERS) and flags & END_STREAM):
                    del self.streams[stream]
                    self.ledger.note(b"" if kind == RST_STREAM else bytes(reply), now - began)
            elif kind in (SETTINGS, PING) and not flags & ACK:
                self.unsent += frame(kind, ACK, 0, payload if kind == PING else b"")
        self.unread = data[at:]


def offer(hub: Hub, token: str, seconds: float, rate: float | None = None) -> Ledger:
    """Submits at `rate`, or with none as fast as a few callers are answered."""
    ledger, began = Ledger(), time.perf_counter()
    connections: list[Connection] = []
    with selectors.DefaultSelector() as selector, contextlib.ExitStack() as sockets:
        while (elapsed := time.perf_counter() - began) < seconds or ledger.pending:
            assert elapsed < seconds + PATIENCE, f"{ledger.pending} requests got no reply"
            due = int(rate * elapsed) if rate else ledger.sent + CALLERS - ledger.pending
            due = due if elapsed < seconds else 0
            for connection in connections:
                connection.submit(due - ledger.sent, began + elapsed)
                connection.flush()
            if ledger.sent < due and len(connections) < CONNECTIONS:
                connections.append(new := Connection(hub, token, ledger))
                selector.register(sockets.enter_context(new.socket), selectors.EVENT_READ, new)
            for key, _ in selector.select(0.002):
                key.data.receive()
    return ledger


@contextlib.contextmanager
def staffed() -> Iterator[Hub]:
    with running(worker("leaf")) as hub:
        hub.spawn(sys.executable, ROOT / "bench/worker.py", "leaf", log="worker.log")
        until(lambda: agent_named(hub, "leaf")["status"] == "ready")
        yield hub


def capacity() -> float:
    with staffed() as hub:
        began = time.perf_counter()
        ledger = offer(hub, hub.token, CALM_SECONDS)
        until_idle(hub, "leaf")
        return len(ledger.accepted) / (time.perf_counter() - began)


def flood(calm_rate: float, is_operator: bool) -> dict[str, str]:
    with staffed() as hub:
        key = hub.post("/keys", name="flood", agents=["leaf"])["token"]
        token, began = hub.token if is_operator else key, time.perf_counter()
        ledger = offer(hub, token, SECONDS, TIMES * calm_rate)
        until_idle(hub, "leaf")
        drained, peak = time.perf_counter() - began - SECONDS, megabytes(hub, "VmHWM")

        states = {task["id"]: task["state"] for task in tasks(hub)}
        assert not ledger.unexplained, f"{ledger.unexplained} requests ended with no reason given"
        assert sorted(states) == sorted(ledger.accepted), "the board differs from the ledger"
        assert set(states.values()) == {"completed"}, Counter(states.values())
        hub.reach(hub.send("leaf"), "completed")
    offered, waits = ledger.sent / SECONDS, ledger.refusal_seconds
    return {
        "Offered": f"{offered:,.0f} a second, {offered / calm_rate:.1f} times",
        "Accepted, and all completed": f"{len(ledger.accepted):,}",
        "Median time to a refusal": f"{1e3 * median(waits):,.0f} ms" if waits else "",
        "Peak memory": f"{peak:.0f} MB",
        "Time to drain": f"{drained:.1f} s",
    } | {f"Refused: {words}": f"{count:,}" for words, count in ledger.refused.items()}


calm = capacity()
print(f"A hub and one Python worker finish {calm:,.0f} tasks/s. Then, for {SECONDS:g} s:\n")
columns = [flood(calm, is_operator) for is_operator in (False, True)]
rows = [[name, *(it.get(name, "0") for it in columns)] for name in columns[0] | columns[1]]
table(["", "A calling key", "An operator, whom no caller's limit binds"], rows)
