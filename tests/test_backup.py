"""`parlor backup` and `parlor restore`, within and across the two stores."""

import itertools
import tarfile
import threading

import kept_fleet
import pytest
from harness import DEMO, Hub, until
from kept_fleet import blob_of, finish, report
from shell_agents import files_of
from test_migrate import feed
from test_s3 import BLOBS, s3  # noqa: F401


@pytest.fixture
def other(binary, tmp_path_factory):
    """Another machine, with nothing on it."""
    other = Hub(binary, tmp_path_factory.mktemp("other"))
    yield other
    other.close()
    print(other.log())
    assert "panicked" not in other.log()


@pytest.mark.parametrize("target", ["sqlite", "postgres"])
def test_a_backup_under_load_restores_to_a_board_where_every_open_task_finishes(
    hub, other, shared_postgres, target
):
    busy = DEMO + 'pace = "20ms"'
    kept_fleet.start(hub, 'lease = "3s"', busy)
    done = finish(hub, hub.send("lead", "done"))
    tree = kept_fleet.asking(hub, hub.send("lead", "open"))
    accepted, enough = {}, threading.Event()

    def load():
        for number in itertools.count():
            if enough.is_set() or number == 1000:
                return
            content = f"Sentence number {number} is here. ".encode() * 1200
            blob = hub.http.post("/blobs", content=content).json()
            part = {"name": "a.txt", "media_type": "text/plain", "blob": blob}
            accepted[hub.send("summarizer", parts=[part])] = blob["id"], content

    loader = threading.Thread(target=load)
    loader.start()
    try:
        until(lambda: len(accepted) >= 20)
        before = set(accepted)
        said = hub.run("backup", "board.tar")
    finally:
        enough.set()
        loader.join()
    assert said.stdout.startswith("Saved ") and not said.stderr
    assert len(accepted) > len(before)
    assert (hub.folder / "board.tar").stat().st_mode & 0o777 == 0o600
    start_of_feed = feed(hub, 30)
    hub.kill()

    other.board = shared_postgres.database() if target == "postgres" else None
    kept_fleet.prepare(other, 'lease = "3s"', busy)
    other.run("restore", hub.folder / "board.tar")
    other.start()
    restored = {task["id"] for task in other.json("board", "--agent", "summarizer")}
    assert before <= restored <= set(accepted)
    assert feed(other, 30) == start_of_feed
    assert other.task(done["id"]) == done
    assert files_of(other, done) == {"report.bin": report("done")}
    assert files_of(other, finish(other, tree)) == {"report.bin": report("open")}
    for task in restored:
        other.reach(task, "question")
        other.answer(task, "short")
    for task in restored:
        other.reach(task, "completed")
        blob, content = accepted[task]
        assert other.http.get(f"/blobs/{blob}").content == content
    assert {line["task"] for line in other.json("audit", "--action", "started")} >= restored


def test_a_damaged_backup_or_a_board_in_use_is_refused_and_nothing_changes(hub, other):
    kept_fleet.start(hub)
    task = finish(hub, hub.send("lead", "one"))["id"]
    assert "is not a backup" in hub.run("backup", "parlor.toml", status=1).stderr
    assert "Cannot write" in hub.run("backup", "no/such/folder.tar", status=1).stderr
    for _ in range(2):
        hub.run("backup", "board.tar")
    assert "Another hub" in hub.run("restore", "board.tar", status=1).stderr
    later = hub.send("idle")
    hub.stop()
    assert "cannot be merged" in hub.run("restore", "board.tar", status=1).stderr
    assert hub.start().task(later)["state"] == "queued"

    whole = (hub.folder / "board.tar").read_bytes()
    with tarfile.open(hub.folder / "board.tar") as archive:
        board, blob, manifest = archive.getmembers()
    assert blob.name.endswith(blob_of("one"))

    def flipped(at):
        return whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]

    other.configure(DEMO)
    assert "no board" in other.run("backup", "board.tar", status=1).stderr
    damaged = [whole[:cut] for cut in (0, 5000, blob.offset, blob.offset + 999, manifest.offset)]
    damaged += [flipped(board.offset_data + 9000), flipped(blob.offset_data), b"\x1b[2J" * 999]
    for content in damaged:
        (other.folder / "bad.tar").write_bytes(content)
        said = other.run("restore", "bad.tar", status=1).stderr
        assert "not a whole Parlor backup" in said and "[2J" not in said
    assert [path.name for path in (other.folder / ".parlor").iterdir()] == ["board.lock"]
    other.start().stop()
    other.run("restore", hub.folder / "board.tar")
    assert other.start().task(task)["state"] == "completed"


def test_blobs_in_a_bucket_are_saved_erased_and_restored(hub, other, s3):  # noqa: F811
    for machine in (hub, other):
        machine.write(".env", "".join(f"{name}={value}\n" for name, value in s3.variables.items()))
        kept_fleet.prepare(machine, BLOBS)
    done = finish(hub.start(), hub.send("lead", "one"))
    hub.run("backup", "board.tar")
    assert hub.json("erase", "--thread", done["thread"])["files"] == 1
    assert s3.names() == set()
    other.run("restore", hub.folder / "board.tar")
    assert s3.names() == {f"some/prefix/{blob_of('one')}"}
    assert files_of(other.start(), done) == {"report.bin": report("one")}
