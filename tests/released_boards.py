"""Boards as each released format stored them. Every later release must open and finish them.

When the format's number goes up, `python tests/released_boards.py` adds a folder for it. A folder
that has been released never changes.
"""

import contextlib
import gzip
import io
import json
import os
import sqlite3
import subprocess
import tarfile
import tempfile
from pathlib import Path

import kept_fleet
from access import make_key
from harness import DEMO, ROOT, Hub, until
from services import Postgres, postgres_programs

BOARDS = Path(__file__).parent / "boards"
DOCUMENT = b"Rivers carve valleys. Valleys shelter towns. " * 100
REPEAT = {"agent": "summarizer", "text": "Sent twice.", "key": "once"}
# Long enough for the receipt of `REPEAT` never to expire.
MORE = f"""{DEMO}dedupe = "100years"

[agents.mason]
kind = "command"
command = ["./mason.sh"]
"""


def prepare(hub):
    hub.write(
        "mason.sh",
        """
        #!/bin/sh
        parlor hold wall || exit
        parlor step lay -- sh -c 'echo laid | tee -a bricks' || exit
        parlor progress "laid"
        until [ -e go ]; do sleep 0.05; done
        """,
    )
    kept_fleet.prepare(hub, 'lease = "3s"', MORE)


def knock(hub, key, method, **params):
    call = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    headers = {"Authorization": f"Bearer {key}", "A2A-Version": "1.0"}
    return hub.http.post(f"{hub.url}/agents/summarizer/", json=call, headers=headers).json()


def fill(hub):
    """Leaves a task in each kind of state, and gives what a later release must find."""
    prepare(hub)
    hub.start()
    tasks = {"done": kept_fleet.finish(hub, hub.send("lead", "done"))["id"]}
    tasks["tree"] = kept_fleet.asking(hub, hub.send("lead", "open"))
    tasks["after"] = hub.send("summarizer", "Towns need bridges.", after=[tasks["tree"]])
    tasks["canceled"], tasks["unserved"] = hub.send("idle", "one"), hub.send("idle", "two")
    hub.run("cancel", tasks["canceled"])
    tasks["repeated"] = hub.reach(hub.post("/tasks", **REPEAT)["id"], "question")["id"]
    tasks["running"] = hub.send("mason")
    until(lambda: hub.task(tasks["running"]).get("progress"))
    tasks["in_line"] = hub.reach(hub.send("mason"), "hold")["id"]
    key = make_key(hub, "acme", agents=["summarizer"])
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "Asked at the door."}]}
    tasks["stranger"] = knock(hub, key, "SendMessage", message=message)["result"]["task"]["id"]
    ledger = {
        "key": key,
        "tasks": tasks,
        "done": hub.task(tasks["done"]),
        "events": {name: hub.events(task) for name, task in tasks.items()},
        "audit": hub.json("audit"),
    }
    part = {"name": "a.txt", "blob": hub.http.post("/blobs", content=DOCUMENT).json()}
    tasks["file"] = hub.reach(hub.send("summarizer", parts=[part]), "question")["id"]
    return ledger | {"blob": part["blob"]["id"]}


def save_sqlite(hub, folder):
    """As a crash leaves it, with the last commits in the journal alone."""
    ledger = fill(hub)
    hub.run("backup", "backup.tar")
    (folder / "backup.tar.gz").write_bytes(gzip.compress((hub.folder / "backup.tar").read_bytes()))
    ledger["last"] = hub.send("idle", "three")
    hub.kill()
    state = hub.folder / ".parlor"
    with contextlib.closing(sqlite3.connect(state / "board.db")) as board:
        assert not board.execute("SELECT 1 FROM tasks WHERE id = ?", [ledger["last"]]).fetchall()
    with tarfile.open(folder / "sqlite.tar.gz", "w:gz") as archive:
        for name in ("board.db", "board.journal", "blobs"):
            archive.add(state / name, name)
    return ledger


def save_postgres(hub, folder):
    ledger = fill(hub)
    hub.kill()
    dump = [postgres_programs() / "pg_dump", "--no-owner", hub.board]
    lines = io.BytesIO(subprocess.check_output(dump))
    # An older psql does not know these two.
    kept = (line for line in lines if not line.startswith((b"\\restrict", b"\\unrestrict")))
    (folder / "postgres.sql.gz").write_bytes(gzip.compress(b"".join(kept)))
    return ledger


def newest_format():
    return len(list((ROOT / "crates/parlor-store/src/sqlite/migrations").glob("*.sql")))


def main():
    folder = BOARDS / str(newest_format())
    folder.mkdir(parents=True)
    binary = Path(os.environ.get("PARLOR_BIN", ROOT / "target/debug/parlor")).resolve()
    with contextlib.closing(Postgres().start()) as server:
        stores = {"sqlite": (save_sqlite, None), "postgres": (save_postgres, server.database())}
        for name, (save, board) in stores.items():
            with tempfile.TemporaryDirectory() as scratch:
                with contextlib.closing(Hub(binary, Path(scratch))) as hub:
                    hub.board = board
                    ledger = json.dumps(save(hub, folder))
                (folder / f"{name}.json.gz").write_bytes(gzip.compress(ledger.encode()))


if __name__ == "__main__":
    main()
