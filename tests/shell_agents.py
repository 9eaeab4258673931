"""Command agents written in shell, and the processes that they leave running."""

import textwrap

from harness import is_alive, until

# One descendant for each way of slipping away. Each adds its id to the file `pids`.
FAMILY = """
stay='trap "" TERM HUP; echo $$ >> pids; exec sleep 600'
sh -c "$stay" &
timeout 600 sh -c "$stay" &
setsid sh -c "$stay" &
(setsid sh -c "$stay" &)
env -i PATH="$PATH" setsid sh -c "$stay" &
echo $PPID > supervisor
echo $$ >> pids
"""
FAMILY_SIZE = 6

# Copies to the file `overlaps` each of `pids` that is alive.
NOTE_OVERLAPS = """
for pid in $(cat pids); do ps -o stat=,pid= -p "$pid" | grep -v '^Z' >> overlaps; done
"""


def start_script(hub, script, keys="", server="", kind="command", **options):
    """Starts a hub whose agent `script` runs this text. `keys` go in the agent's table."""
    hub.write("agent.sh", f"#!/bin/sh\n{textwrap.dedent(script)}\n")
    table = f'[agents.script]\nkind = "{kind}"\ncommand = ["./agent.sh"]\n{keys}'
    return hub.start(table, server, **options)


def family(hub):
    until(lambda: len(hub.lines("pids")) >= FAMILY_SIZE, "the script's processes to start")
    return hub.lines("pids")


def await_death(pids):
    until(lambda: not any(map(is_alive, pids)), f"processes {pids} to end")


def files_of(hub, task):
    """The bytes of each artifact that is a file, by name."""
    parts = {artifact["name"]: artifact["parts"][0] for artifact in task.get("artifacts", [])}
    blobs = {name: part["blob"]["id"] for name, part in parts.items() if "blob" in part}
    return {name: hub.http.get(f"/blobs/{blob}").content for name, blob in blobs.items()}
