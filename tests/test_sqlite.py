"""One hub's folder: the SQLite file, its lock, its secrets, and the disk under it."""

import contextlib
import json
import resource
import socket
import sqlite3
import stat

import pytest
from harness import DEMO, free_port, until
from shell_agents import files_of, start_script

DOCUMENT = "Rivers carve valleys. Valleys shelter towns."

pytestmark = pytest.mark.usefixtures("on_sqlite")


def board(hub):
    return hub.folder / ".parlor/board.db"


def sql(hub, statement):
    with contextlib.closing(sqlite3.connect(board(hub))) as connection:
        return connection.execute(statement).fetchall()


def refusal(hub, *args):
    """The one line with which `parlor up` refuses to start."""
    [line] = hub.run("up", *args, status=1).stderr.splitlines()
    return line


def waiting_task(hub):
    return hub.reach(hub.send("summarizer", DOCUMENT), "question")["id"]


def finish(hub, task):
    hub.answer(task, "short")
    hub.reach(task, "completed")


def limit_files(hub, size):
    resource.prlimit(hub.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_the_folder_is_private_and_the_token_outlives_a_restart(hub):
    token = hub.start(DEMO, umask=0).token
    folder = hub.folder / ".parlor"
    modes = [stat.S_IMODE((folder / name).stat().st_mode) for name in (".", "hub.json", "token")]
    assert modes == [0o700, 0o600, 0o600]
    assert json.loads((folder / "hub.json").read_text()) == {"url": hub.url, "token": token}
    assert hub.lines(".parlor/.gitignore") == ["*"]
    assert token not in hub.log()
    hub.stop()
    assert hub.start().token == token
    hub.stop()
    (folder / "token").unlink()
    assert hub.start().token != token


def test_a_port_in_use_is_one_sentence(hub):
    task = waiting_task(hub.start(DEMO))
    hub.stop()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert f"{address}: the port is already in use" in refusal(hub, "--listen", address)
    finish(hub.start(), task)


def test_a_second_hub_is_refused_and_disturbs_nothing(hub):
    start_script(hub, 'touch "$PARLOR_OUT/a" started; until [ -e go ]; do sleep 0.05; done')
    task = hub.send("script")
    until((hub.folder / "started").exists)
    for args in ([], ["--listen", free_port()]):
        assert "Another hub is already using the board" in refusal(hub, *args)
    hub.write("go", "")
    done = hub.json("wait", task)
    assert (done["turns"], files_of(hub, done)) == (1, {"a": b""})


def test_a_board_from_a_newer_release_is_left_as_it_is(hub):
    task = waiting_task(hub.start(DEMO))
    hub.stop()
    [(known,)] = sql(hub, "PRAGMA user_version")
    sql(hub, f"PRAGMA user_version = {known + 1}")
    before = board(hub).read_bytes()
    assert "from a newer release" in refusal(hub)
    assert board(hub).read_bytes() == before
    sql(hub, f"PRAGMA user_version = {known}")
    finish(hub.start(), task)


@pytest.mark.parametrize("content", [b"my notes\n" * 500, b"short", "another database"])
def test_a_file_that_is_no_board_is_left_as_it_is(hub, content):
    hub.configure(DEMO)
    board(hub).parent.mkdir()
    if isinstance(content, bytes):
        board(hub).write_bytes(content)
    else:
        sql(hub, "CREATE TABLE recipes (name)")
    before = board(hub).read_bytes()
    assert "board.db is not a Parlor board" in refusal(hub)
    assert board(hub).read_bytes() == before


def test_a_board_that_was_cut_short_is_left_as_it_is(hub):
    waiting_task(hub.start(DEMO))
    hub.stop()
    sql(hub, "PRAGMA wal_checkpoint(TRUNCATE)")
    half = board(hub).read_bytes()[:10_000]
    board(hub).write_bytes(half)
    assert "damaged" in refusal(hub)
    assert board(hub).read_bytes() == half


def test_a_file_in_place_of_the_folder_is_named(hub):
    hub.configure(DEMO)
    hub.write(".parlor", "mine")
    assert ".parlor" in refusal(hub)
    assert hub.lines(".parlor") == ["mine"]


def test_the_board_is_sound_after_a_kill(hub):
    hub.start(DEMO)
    tasks = [hub.send("summarizer", DOCUMENT) for _ in range(20)]
    hub.kill()
    assert sql(hub, "PRAGMA integrity_check") == [("ok",)]
    assert {task["id"] for task in hub.start().json("board")} == set(tasks)


def test_a_full_disk_refuses_writes_keeps_reads_and_recovers(hub):
    script = "touch started; until [ -e go ]; do sleep 0.05; done; touch finished"
    start_script(hub, script, f"attempts = 1\n{DEMO}")
    waiting, running = waiting_task(hub), hub.send("script")
    until((hub.folder / "started").exists)
    limit_files(hub, 4_096)

    request = {"agent": "summarizer", "text": DOCUMENT, "key": "once"}
    for refused in (
        hub.http.post("/tasks", json=request),
        hub.http.post("/answers", json={"to": waiting, "text": "long"}),
        hub.http.post("/blobs", content=bytes(30 << 20)),
    ):
        assert (refused.status_code, refused.json()["error"]["code"]) == (503, "unavailable")
        assert "full" in refused.json()["error"]["message"]
    sent = hub.run("send", "summarizer", DOCUMENT, status=1)
    assert "full" in sent.stderr and len(sent.stderr.splitlines()) == 1
    assert hub.http.get(f"{hub.url}/readyz").status_code == 503
    hub.write("go", "")
    until((hub.folder / "finished").exists)
    assert [task["state"] for task in hub.get("/tasks")["tasks"]] == ["running", "waiting"]

    limit_files(hub, resource.RLIM_INFINITY)
    assert hub.reach(running, "completed")["turns"] == 1
    assert hub.http.post("/tasks", json=request).status_code == 201
    finish(hub, waiting)
    assert hub.http.get(f"{hub.url}/readyz").status_code == 200
    assert hub.log().count("full") == 1
    assert not any((hub.folder / ".parlor/blobs/incoming").iterdir())
    hub.kill()
    assert sql(hub, "PRAGMA integrity_check") == [("ok",)]


def test_an_idle_hub_is_ready_again_once_there_is_room(hub):
    limit_files(hub.start(DEMO), 4_096)
    request = {"agent": "summarizer", "text": "More than fits. " * 300}
    assert hub.http.post("/tasks", json=request).status_code == 503
    limit_files(hub, resource.RLIM_INFINITY)
    # A load balancer sends nothing to a hub that is not ready, so no request can be the cure.
    until(lambda: hub.http.get(f"{hub.url}/readyz").is_success, "the hub to be ready", 20)


@pytest.mark.parametrize("is_new", [True, False])
def test_starting_on_a_full_disk_is_one_sentence(hub, is_new):
    hub.configure(DEMO)
    if not is_new:
        task = waiting_task(hub.start())
        hub.kill()

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000, resource.RLIM_INFINITY))

    assert hub.spawn(hub.binary, "up", log="full.log", preexec_fn=no_room).wait() == 1
    [line] = hub.lines("full.log")
    assert "full" in line
    hub.start()
    finish(hub, waiting_task(hub) if is_new else task)
