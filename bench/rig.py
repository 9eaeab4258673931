"""What the benchmarks share. They start hubs and servers as the tests do."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness import ROOT, Hub

BINARY = os.environ.get("PARLOR_BIN", ROOT / "target/release/parlor")


@contextmanager
def running(config: str, board: str | None = None) -> Iterator[Hub]:
    with tempfile.TemporaryDirectory(prefix="parlor-bench-") as folder:
        hub = Hub(BINARY, Path(folder))
        hub.board = board
        try:
            yield hub.start(config)
        finally:
            hub.close()


def table(head: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (head, ["---"] * len(head), *rows):
        print("|", " | ".join(map(str, row)), "|")
