"""What SIGKILL cannot show: a missing sync, a clock that jumps, and a folder that has gone bad."""

import glob
import os
import re
import sqlite3
import uuid

import pytest
from harness import DEMO, until
from shell_agents import start_script

CALLS = "pwrite64,write,writev,sendto,fsync,fdatasync,rename,renameat,renameat2,linkat"

pytestmark = pytest.mark.usefixtures("on_sqlite")


def wrap(hub, command):
    """From now on the hub starts under `command`."""
    hub.binary = hub.write("wrapped", f'#!/bin/sh\nexec {command} "{hub.binary}" "$@"\n')


def finished_calls(lines):
    """Syncs in the order in which they returned, and other calls in that in which they began."""
    pending = {}
    for line in lines:
        thread, call = line.split(maxsplit=1)
        if "sync(" in call[:12] and call.endswith("<unfinished ...>"):
            pending[thread] = call
        elif thread in pending:
            yield pending.pop(thread)
        else:
            yield call


def first(calls, pattern, after=0):
    return next(at for at in range(after, len(calls)) if re.search(pattern, calls[at]))


def test_nothing_leaves_before_it_is_synced(hub):
    request, answer, streamed, blob = (uuid.uuid4().hex for _ in range(4))
    wrap(hub, f"strace -D -f -y -qq -s 70000 -o trace -e trace={CALLS}")
    hub.start(DEMO)
    task = hub.reach(hub.send("summarizer", request), "question")["id"]
    hub.answer(task, answer)
    hub.reach(task, "completed")
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": streamed}]}
    call = {"jsonrpc": "2.0", "id": 1, "method": "SendStreamingMessage"}
    hub.http.post(f"{hub.url}/agents/summarizer/", json=call | {"params": {"message": message}})
    blob_id = hub.http.post("/blobs", content=blob).json()["id"]
    until(lambda: any("socket:" in line and blob_id in line for line in hub.lines("trace")))
    calls = list(finished_calls(hub.lines("trace")))

    def sent(text):
        return first(calls, rf"<socket:.*{text}")

    for text in (request, answer, streamed):
        written = first(calls, rf"^pwrite64\(\d+<[^>]*board.journal>.*{text}")
        assert first(calls, r"sync\(\d+<[^>]*board.journal>", written) < sent(text)
    written = first(calls, rf"blobs/incoming.*{blob}")
    named = first(
        calls, rf"^(rename|link).*{blob_id[-20:]}", first(calls, r"sync\(.*incoming", written)
    )
    assert first(calls, r"sync\(\d+<[^>]*/blobs", named) < sent(blob_id)


@pytest.mark.parametrize("jump", ["+2h", "-2h"])
def test_a_clock_jump_costs_a_running_turn_nothing(hub, jump):
    [library] = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
    env = {
        "LD_PRELOAD": library,
        "FAKETIME_TIMESTAMP_FILE": str(hub.write("clock", "+0")),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    script = "echo ran >> runs; until [ -e go ]; do sleep 0.05; done"
    start_script(hub, script, f"attempts = 1\n{DEMO}", env=env)
    running = hub.send("script")
    waiting = hub.reach(hub.send("summarizer", "Rivers carve valleys."), "question")["id"]
    until(lambda: hub.lines("runs"))

    os.replace(hub.write("later", jump), hub.folder / "clock")
    until(lambda: "clock jumped" in hub.log())
    hub.answer(waiting, "short")
    hub.reach(waiting, "completed")
    hub.write("go", "")
    assert hub.reach(running, "completed")["turns"] == 1


def test_a_read_only_folder_is_one_sentence_and_loses_nothing(hub):
    task = hub.reach(hub.start(DEMO).send("summarizer", "Rivers carve valleys."), "question")["id"]
    hub.kill()
    if os.geteuid() == 0:
        wrap(hub, "setpriv --bounding-set -dac_override --inh-caps -dac_override")
    paths = [hub.folder / ".parlor", *(hub.folder / ".parlor").rglob("*")]
    modes = {path: path.stat().st_mode for path in paths if not path.is_symlink()}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    [line] = hub.run("up", status=1).stderr.splitlines()
    assert ".parlor" in line and "ermission" in line
    for path, mode in modes.items():
        path.chmod(mode)
    hub.start().answer(task, "short")
    hub.reach(task, "completed")


def test_one_damaged_record_stops_no_other_task(hub):
    hub.start(DEMO)
    bad, good = (hub.reach(hub.send("summarizer", "Rivers."), "question")["id"] for _ in range(2))
    hub.stop()
    with sqlite3.connect(hub.folder / ".parlor/board.db") as board:
        board.execute("UPDATE tasks SET body = '{\"torn' WHERE id = ?", [bad])
    board.close()
    hub.start()
    assert "damaged" in hub.run("show", bad, status=1).stderr
    hub.answer(good, "short")
    hub.reach(good, "completed")
    hub.reach(hub.send("summarizer", "Valleys."), "question")
