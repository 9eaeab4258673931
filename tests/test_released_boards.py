"""What users stored with a release opens, whole, in this one."""

import gzip
import json
import subprocess
import tarfile

import kept_fleet
import pytest
from released_boards import BOARDS, DOCUMENT, REPEAT, knock, newest_format, prepare
from services import postgres_programs
from shell_agents import files_of


def unzipped(path):
    return gzip.decompress(path.read_bytes())


def open_in_place(hub, folder):
    prepare(hub)
    if not hub.board:
        with tarfile.open(folder / "sqlite.tar.gz") as archive:
            archive.extractall(hub.folder / ".parlor", filter="data")
        return json.loads(unzipped(folder / "sqlite.json.gz"))
    psql = [postgres_programs() / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", hub.board]
    subprocess.run(psql, input=unzipped(folder / "postgres.sql.gz"), check=True)
    return json.loads(unzipped(folder / "postgres.json.gz"))


def restore(hub, folder):
    prepare(hub)
    (hub.folder / "backup.tar").write_bytes(unzipped(folder / "backup.tar.gz"))
    hub.run("restore", "backup.tar")
    return json.loads(unzipped(folder / "sqlite.json.gz")) | {"last": None}


def assert_holds(now, then):
    """Objects may gain fields, and lists may grow at their end."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert_holds(now[name], value)
    elif isinstance(then, list):
        for pair in zip(now[: len(then)], then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then


@pytest.mark.parametrize("number", range(1, newest_format() + 1))
@pytest.mark.parametrize("bring", [open_in_place, restore])
def test_a_released_board_opens_whole_and_its_tasks_finish(hub, number, bring):
    ledger = bring(hub, BOARDS / str(number))
    hub.start()
    tasks = ledger["tasks"]
    assert_holds(hub.task(tasks["done"]), ledger["done"])
    assert files_of(hub, ledger["done"]) == {"report.bin": kept_fleet.report("done")}
    assert hub.http.get(f"/blobs/{ledger['blob']}").content == DOCUMENT
    assert_holds(hub.json("audit")[::-1], ledger["audit"][::-1])
    for name, events in ledger["events"].items():
        assert_holds(hub.events(tasks[name]), events)
    assert hub.post("/tasks", **REPEAT)["id"] == tasks["repeated"]
    for task in filter(None, [tasks["unserved"], ledger.get("last")]):
        hub.reach(task, "no_worker")

    made = files_of(hub, kept_fleet.finish(hub, tasks["tree"]))
    assert made == {"report.bin": kept_fleet.report("open")}
    for name in ("after", "repeated", "file"):
        assert kept_fleet.finish(hub, tasks[name], "short")["text"]
    answer = {"messageId": "2", "role": "ROLE_USER", "parts": [{"text": "long"}]}
    done = knock(hub, ledger["key"], "SendMessage", message=answer | {"taskId": tasks["stranger"]})
    assert done["result"]["task"]["status"]["state"] == "TASK_STATE_COMPLETED"

    hub.write("go", "")
    assert hub.reach(tasks["running"], "completed")["text"].strip() == "laid"
    hub.reach(tasks["in_line"], "completed")
    assert hub.lines("bricks") == ["laid"], "only the task that was in line had a step to run"
