"""What the benchmarks share. They start hubs and servers as the tests do."""

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness import ROOT, Hub

BINARY = os.environ.get("PARLOR_BIN", ROOT / "target/release/parlor")
RUST_PROGRAMS = ROOT / "target/bench/release"


@contextmanager
def running(config: str, board: str | None = None, server: str = "") -> Iterator[Hub]:
    with tempfile.TemporaryDirectory(prefix="parlor-bench-") as folder:
        hub = Hub(BINARY, Path(folder))
        hub.board = board
        try:
            yield hub.start(config, server)
        finally:
            hub.close()


def load(hub: Hub, callers: int, tasks: int, *mode: str) -> dict[str, float]:
    """Hand-offs with the agent `summarizer`, from the Rust load generator."""
    target = [hub.url.removeprefix("http://"), "/agents/summarizer/"]
    argv = [str(RUST_PROGRAMS / "load"), *target, str(callers), str(tasks), *mode]
    return dict(json.loads(subprocess.check_output(argv)))


def megabytes(hub: Hub, field: str = "VmRSS") -> float:
    status = Path(f"/proc/{hub.process.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024 / 1e6


def cpu_seconds(hub: Hub) -> float:
    return time.clock_gettime(~hub.process.pid << 3 | 2)  # as clock_getcpuclockid(3) does


def table(head: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (head, ["---"] * len(head), *rows):
        print("|", " | ".join(map(str, row)), "|")
