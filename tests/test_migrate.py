"""`parlor migrate`, which moves a SQLite board into PostgreSQL."""

import contextlib
import json
import random
import sqlite3

import pytest
from harness import DEMO, Hub, until
from shell_agents import files_of, start_script

pytestmark = pytest.mark.usefixtures("on_sqlite")

SCRIPT = """
parlor step draw -- sh -c 'echo drawn >> ran; cp "$PARLOR_IN/photo" "$PARLOR_OUT/sketch"'
style=$(parlor ask style 'Ink or oil?') || exit
printf 'in %s' "$style"
"""


@pytest.fixture
def database(shared_postgres):
    return shared_postgres.database()


def point(hub, url):
    config = hub.folder / "parlor.toml"
    config.write_text(config.read_text().replace("[server]", f'[server]\nboard = "{url}"'))


def with_one_task(hub):
    task = hub.start(DEMO).send("summarizer", "Some text.")
    hub.reach(task, "question")
    return task


def edit_board(hub, *statements):
    with contextlib.closing(sqlite3.connect(hub.folder / ".parlor/board.db")) as board, board:
        for statement in statements:
            board.execute(statement)


def feed(hub, length, cursor=0):
    """The next events on the board's stream, each with its cursor."""
    found, record = [], {}
    with hub.http.stream("GET", "/stream", params={"cursor": cursor}) as stream:
        for line in stream.iter_lines():
            name, _, value = line.partition(": ")
            record[name] = value
            if not line and "seq" in (event := json.loads(record.pop("data", "{}"))):
                found.append((int(record["id"]), event))
                if len(found) == length:
                    break
    return found


def everything(hub):
    tasks = hub.get("/tasks")["tasks"]
    events = feed(hub, sum(task["seq"] for task in tasks))
    return tasks, events, hub.get("/questions"), hub.get("/tasks", limit=1), hub.token


def test_open_tasks_questions_and_files_carry_on(hub, database):
    photo = random.Random(1).randbytes(1_500_000)
    blob = start_script(hub, SCRIPT).http.post("/blobs", content=photo).json()
    request = {"text": "é\0", "parts": [{"name": "photo", "blob": blob}]}
    done, asking, also = (hub.send("script", key=key, **request) for key in "abc")
    for task in (done, asking, also):
        hub.reach(task, "question")
    hub.answer(done, "oil")
    hub.reach(done, "completed")
    before = everything(hub)
    hub.kill()

    point(hub, database.replace("parlor@", "parlor:s3cret@"))
    assert "parlor migrate" in hub.run("up", status=1).stderr
    said = hub.run("migrate").stdout
    assert f"Moved 3 tasks, {len(before[1])} events, 3 questions and 1 stored file" in said
    assert "s3cret" not in said + (hub.folder / ".parlor/migrated").read_text()
    assert (hub.folder / ".parlor/board.db").exists()
    # From here on, only the database can supply these.
    (hub.folder / ".parlor/blobs").rename(hub.folder / "old-blobs")
    (hub.folder / ".parlor/token").unlink()
    assert everything(hub.start()) == before

    assert hub.send("script", key="b", **request) == asking
    hub.answer(asking, "ink")
    finished = hub.reach(asking, "completed")
    assert (finished["text"], files_of(hub, finished)) == ("in ink", {"sketch": photo})
    assert hub.lines("ran") == ["drawn"] * 3
    [(_, first_new)] = feed(hub, 1, cursor=before[1][-1][0])
    assert first_new["task"] == asking
    new = hub.send("script", **request)
    assert [task["id"] for task in hub.get("/tasks")["tasks"]] == [new, also, asking, done]


def test_running_and_queued_tasks_finish_after_the_move(hub, database):
    script = "touch started; until [ -e go ]; do sleep 0.1; done; printf done"
    start_script(hub, script, "concurrency = 1", server='lease = "3s"')
    tasks = [hub.send("script") for _ in range(2)]
    until((hub.folder / "started").exists)
    hub.kill()
    point(hub, database)
    hub.run("migrate")
    hub.write("go", "")
    hub.start()
    assert [hub.reach(task, "completed")["text"] for task in tasks] == ["done", "done"]


def test_a_long_history_keeps_its_cursors_gaps_and_all(hub, database):
    with_one_task(hub)
    last = hub.get("/tasks")["tasks"][0]["seq"]
    hub.stop()
    edit_board(
        hub,
        f"""WITH RECURSIVE more (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM more WHERE n < 4500)
            INSERT INTO events SELECT row + 3 * n, task, seq + n, for_caller,
                json_set(body, '$.seq', seq + n) FROM more, events WHERE seq = {last}""",
        "UPDATE tasks SET body = json_set(body, '$.task.seq', (SELECT max(seq) FROM events))",
    )
    before = everything(hub.start())
    hub.stop()
    point(hub, database)
    hub.run("migrate")
    assert everything(hub.start()) == before


def test_it_needs_a_board_a_database_and_a_stopped_hub(hub, database):
    hub.configure(DEMO)
    assert "board = " in hub.run("migrate", status=2).stderr
    point(hub, database)
    assert "There is no" in hub.run("migrate", status=1).stderr
    with_one_task(hub)
    point(hub, database)
    assert "stop it first" in hub.run("migrate", status=1).stderr
    hub.stop()
    hub.run("migrate", "--config", hub.folder / "parlor.toml")
    assert "moved already" in hub.run("migrate", status=1).stderr


def test_a_database_in_use_is_refused(hub, shared_postgres, tmp_path_factory):
    task = with_one_task(hub)
    hub.stop()
    other = Hub(hub.binary, tmp_path_factory.mktemp("other"))
    with contextlib.closing(other):
        other.board = shared_postgres.database()
        theirs = with_one_task(other)
        hub.board = other.board
        hub.configure(DEMO)
        assert "cannot be merged" in hub.run("migrate", status=1).stderr
        assert [task["id"] for task in other.get("/tasks")["tasks"]] == [theirs]
        other.stop()

        hub.board = other.board = shared_postgres.database()
        hub.configure(DEMO)
        other.start(DEMO)
        assert "A hub is running" in hub.run("migrate", status=1).stderr
        other.stop()
        hub.run("migrate")
        assert (other.start().token, other.task(task)["state"]) == (hub.token, "waiting")


def test_a_move_that_fails_changes_nothing_and_can_be_repeated(hub, database, shared_postgres):
    task = with_one_task(hub)
    hub.stop()
    point(hub, database)
    edit_board(
        hub,
        # Enough for some rows to be sent before the bad one is met.
        """WITH RECURSIVE more (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM more WHERE n < 2500)
           INSERT INTO records SELECT 'bookmark', n, 1, NULL, '{"bookmark": 0}' FROM more""",
        "UPDATE events SET body = '!' || body WHERE seq = 2",
    )
    assert "damaged" in hub.run("migrate", status=1).stderr
    assert shared_postgres.sql("SELECT count(*) FROM parlor.records", database) == "0"
    assert not (hub.folder / ".parlor/migrated").exists()

    edit_board(hub, "UPDATE events SET body = substr(body, 2) WHERE seq = 2")
    said = hub.run("migrate").stdout
    # As if it had been killed between its commit and marking the folder.
    (hub.folder / ".parlor/migrated").unlink()
    assert hub.run("migrate").stdout == said
    assert [found["id"] for found in hub.start().get("/tasks")["tasks"]] == [task]
