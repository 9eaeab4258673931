"""A small fleet whose tasks leave a bit of everything on the board, and a look into the store."""

import hashlib
import subprocess

from harness import until
from services import postgres_programs

FLEET = """
[agents.lead]
kind = "command"
command = ["./lead.sh"]
calls = ["aide"]
doors = ["a2a", "nlip"]

[agents.aide]
kind = "command"
command = ["./aide.sh"]

[agents.idle]
kind = "worker"
"""


def start(hub, server="", more=""):
    prepare(hub, server, more)
    return hub.start()


def prepare(hub, server="", more=""):
    hub.write(
        "lead.sh",
        """
        #!/bin/sh
        text=$(cat)
        parlor step note -- echo "$text" > /dev/null || exit
        parlor call help aide "$text" || exit
        yes "$text" | head -c 100000 > "$PARLOR_OUT/report.bin"
        """,
    )
    hub.write("aide.sh", '#!/bin/sh\nparlor ask sure "$(cat)?"\n')
    hub.configure(FLEET + more, server)


def report(text):
    """The file that `lead` makes."""
    return (f"{text}\n" * 100_000).encode()[:100_000]


def blob_of(text):
    return hashlib.sha256(report(text)).hexdigest()


def asking(hub, task):
    until(lambda: (now := hub.task(task)).get("questions") and now["state"] == "waiting")
    return task


def finish(hub, task, answer="yes"):
    hub.answer(asking(hub, task), answer)
    return hub.reach(task, "completed")


def stored(hub):
    """Every byte in SQLite's files, or every row in PostgreSQL."""
    if hub.board:
        dump = [postgres_programs() / "pg_dump", "--data-only", hub.board]
        return subprocess.run(dump, capture_output=True, check=True).stdout
    files = [*hub.folder.glob(".parlor/board.*"), *hub.folder.glob(".parlor/blobs/*/*")]
    return b"".join(path.read_bytes() for path in files)
