"""Parking, bulk actions, reloading and stopping."""

import json
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from fleet import (
    ASK,
    GATE,
    agent_named,
    call,
    child_of,
    result,
    serve,
    shell,
    tasks,
    until_idle,
    worker,
)
from harness import ROOT, until

NOTIFY = '[notify.file]\ncommand = ["sh", "-c", "cat >> notified"]\ngroup = "50ms"\n'


def until_parked(hub):
    until(lambda: agent_named(hub, "flaky")["status"] == "parked", "the agent to be parked")


def until_listed_alone(hub, count):
    """Gives the one line of `why`, at a moment when no probe is running."""

    def listed():
        lines = hub.run("why").stdout.splitlines()
        words = f" {count} tasks for flaky: each is parked"
        return len(lines) == 1 and words in lines[0] and lines[0]

    return until(listed, "one line")


@pytest.mark.usefixtures("on_sqlite")
def test_four_thousand_tasks_are_parked_with_one_notification_and_all_complete(hub):
    hub.start(worker("flaky") + NOTIFY)
    hub.write("broken", "")
    serve(hub, "flaky")
    with ThreadPoolExecutor(8) as senders:
        list(senders.map(lambda number: hub.send("flaky", str(number)), range(4_000)))
    until_parked(hub)
    line = until_listed_alone(hub, 4_000)
    assert line.startswith("parked  4000 tasks for flaky: each is parked, because flaky's turns")
    assert "ConnectionError: the provider is down" in line

    (hub.folder / "broken").unlink()
    # The next probe would find it out, but a worker that joins is tried at once.
    serve(hub, "flaky")
    until_idle(hub, "flaky")
    done = tasks(hub)
    assert [task["state"] for task in done] == ["completed"] * 4_000
    assert sum(task["turns"] for task in done) < 4_100
    [notification] = map(json.loads, hub.lines("notified"))
    assert (notification["stalls"], notification["failures"]) == (1, 0)
    assert notification["text"].startswith("flaky is parked")
    assert hub.run("why").stdout == "Nothing is stalled.\n"


def test_a_worker_whose_process_dies_is_parked_across_a_restart_until_a_new_version(hub):
    def kept(version):
        command = json.dumps([sys.executable, str(ROOT / "tests/fleet_worker.py"), "flaky"])
        env = f'env = {{ VERSION = "{version}" }}'
        return worker("flaky", f"command = {command}", env, "attempts = 2") + NOTIFY

    hub.write("fatal", "")
    hub.start(kept("1"))
    hub.run("pause", "--agent", "flaky")
    sent = [hub.send("flaky", "x") for _ in range(20)]
    hub.run("resume", "--agent", "flaky")
    until_parked(hub)
    assert "its worker disconnected" in until_listed_alone(hub, 20)
    until(lambda: hub.lines("notified"), "the notification")
    hub.stop()
    hub.start()
    assert agent_named(hub, "flaky")["status"] == "parked"

    hub.run("pause", "--agent", "flaky")
    hub.configure(kept("2"))
    hub.run("reload")
    until(lambda: [each["version"] for each in agent_named(hub, "flaky")["workers"]] == ["2"])
    (hub.folder / "fatal").unlink()
    hub.run("resume", "--agent", "flaky")
    until_idle(hub, "flaky")
    assert {task["state"] for task in tasks(hub)} == {"completed"}
    versions = [turn["worker"]["version"] for turn in hub.events(sent[0], "turn_started")]
    assert (versions[0], versions[-1]) == ("1", "2")
    assert len({json.loads(line)["id"] for line in hub.lines("notified")}) == 1


def parked_by_poison(hub):
    hub.start(worker("flaky", "attempts = 2"))
    poison = [hub.send("flaky", "poison", priority=9) for _ in range(5)]
    serve(hub, "flaky")
    until_parked(hub)
    return poison


def test_urgent_poison_tasks_fail_once_a_good_one_shows_that_the_agent_is_well(hub):
    poison = parked_by_poison(hub)
    good = hub.send("flaky", "good")
    # Each worker that joins brings a probe forward, and the older tasks are tried first.
    for number in range(2, 7):
        serve(hub, "flaky")
        until(lambda number=number: len(agent_named(hub, "flaky")["workers"]) == number)
    assert result(hub, good) == "good"
    for task in poison:
        assert "(after 2 attempts)" in hub.reach(task, "failed")["error"]["message"]
    assert agent_named(hub, "flaky")["status"] == "ready"


def test_resuming_an_agent_that_has_only_poison_tasks_lets_them_fail(hub):
    poison = parked_by_poison(hub)
    hub.run("resume", "--agent", "flaky")
    for task in poison:
        hub.reach(task, "failed")


def test_a_turn_past_its_timeout_is_stopped_and_tried_again(hub):
    hub.start(shell("slow", 'timeout = "100ms"', "attempts = 2"))
    task = hub.reach(hub.send("slow", GATE), "failed")
    assert task["error"]["message"] == "the turn ran past its timeout of 100 ms (after 2 attempts)"


def test_a_bulk_retry_runs_a_failed_pipeline_again_in_its_order(hub):
    hub.start(shell("main"))
    old = [hub.send("main", "[ -e open ] && echo 0 >> order")]
    for number in (1, 2):
        old.append(hub.send("main", f"echo {number} >> order", after=[old[-1]]))
    hub.reach(old[-1], "failed")
    hub.write("open", "")

    assert [task["id"] for task in hub.json("retry", "--state", "failed", "--dry-run")] == old
    assert len(tasks(hub)) == 3
    new = hub.json("retry", "--state", "failed")
    assert [task["retry_of"] for task in new] == old
    hub.reach(new[-1]["id"], "completed")
    assert hub.lines("order") == ["0", "1", "2"]
    assert hub.json("retry", "--state", "failed") == []


def test_a_bulk_cancel_makes_no_parent_or_dependent_fail(hub):
    hub.start(worker("fan", 'calls = ["absent"]') + worker("absent"))
    parent = hub.send("fan", "1")
    # So many between parent and child that they are not canceled in one commit.
    for _ in range(250):
        hub.send("absent")
    serve(hub, "fan")
    hub.reach(parent, "children")
    hub.send("absent", after=[child_of(hub, parent)])

    assert len(hub.json("cancel", "--since", "1h", "--dry-run")) == 253
    assert hub.task(parent)["state"] == "waiting"
    hub.run("cancel", "--since", "1h")
    assert {task["state"] for task in tasks(hub)} == {"canceled"}
    assert hub.task(parent)["turns"] == 1


def test_a_retry_keeps_answers_and_completed_children_and_calls_the_failed_one_again(hub):
    hub.start(shell("main", 'calls = ["main"]'))
    script = (
        ASK
        + call("main", "echo good >> ran", key="good")
        + call("main", "echo bad >> ran; [ -e open ]", key="bad")
    )
    task = hub.reach(hub.send("main", script), "question")["id"]
    hub.answer(task, "ink")
    hub.reach(task, "failed")
    hub.write("open", "")
    assert result(hub, hub.json("retry", task)["id"]) == "ink"
    assert hub.lines("ran") == ["good", "bad", "bad"]


def test_a_retry_keeps_the_files_that_its_kept_steps_made(hub):
    hub.start(shell("main"))
    draw = """parlor step draw -- sh -c 'echo drew >> ran; echo ink > "$PARLOR_OUT/art.txt"'"""
    task = hub.reach(hub.send("main", f"{draw}; [ -e open ]"), "failed")["id"]
    hub.write("open", "")
    again = hub.reach(hub.json("retry", task)["id"], "completed")
    assert [artifact["name"] for artifact in again["artifacts"]] == ["art.txt"]
    assert hub.lines("ran") == ["drew"]


def test_a_script_fails_with_its_refusal_as_the_cause(hub):
    hub.start(shell("main") + shell("other"))
    failed = hub.reach(hub.send("main", "parlor call key other text"), "failed")
    assert "may not call `other`" in failed["error"]["message"]


def test_a_reload_drops_no_work_whether_the_file_is_good_or_bad(hub):
    def versioned(word):
        return shell("main", "concurrency = 1", f'env = {{ WORD = "{word}" }}')

    hub.start(versioned("old") + shell("gone"))
    waiting = hub.reach(hub.send("main", ASK + "echo $WORD"), "question")["id"]
    running = hub.reach(hub.send("main", f"{GATE}; echo $WORD"), "running")["id"]
    leaving = hub.reach(hub.send("gone", f"{GATE}; echo last"), "running")["id"]
    queued = hub.send("main", "echo $WORD")

    for bad, words in [
        ("[agents.main", "parlor.toml"),
        (versioned("new") + "atempts = 2", "attempts"),
    ]:
        hub.configure(bad)
        said = hub.run("reload", status=2).stderr
        assert "The old configuration stays in force." in said
        assert words in said
    (hub.folder / "parlor.toml").unlink()
    assert "stays in force" in hub.run("reload", status=2).stderr
    assert [agent["name"] for agent in hub.get("/agents")] == ["gone", "main"]

    hub.configure(versioned("new") + shell("extra"))
    assert hub.json("reload")["changes"] == [
        "Added [agents.extra].",
        "Removed [agents.gone].",
        "Changed [agents.main].",
    ]
    assert hub.task(queued)["reason"]["kind"] == "capacity"
    hub.write("open", "")
    hub.answer(waiting, "ink")
    results = [result(hub, task) for task in (running, leaving, queued, waiting)]
    assert results == ["old", "last", "new", "ink\nnew"]
    assert hub.task(running)["turns"] == hub.task(leaving)["turns"] == 1


def test_a_reload_takes_in_a_workers_mended_code(hub):
    def write(line):
        head = 'import parlor\n@parlor.agent("main")\nasync def main(task):'
        hub.write("main.py", f"{head}\n    {line}\nparlor.run(main)\n")

    def workers():
        return {it["name"] for it in agent_named(hub, "main")["workers"]}

    write("raise KeyError")
    hub.start(worker("main", f'command = ["{sys.executable}", "main.py"]', "attempts = 1"))
    task, old = hub.reach(hub.send("main"), "failed")["id"], until(workers)
    assert "parlor reload" in hub.run("why", task).stdout
    assert "parlor board --state failed" in hub.run("why").stderr
    assert hub.json("reload")["changes"] == []

    write('return "mended"')
    assert hub.json("reload")["changes"] == ["Changed [agents.main]."]
    until(lambda: not workers() & old)
    assert result(hub, hub.json("retry", task)["id"]) == "mended"
    assert not hub.run("why").stderr


def test_a_worker_that_leaves_at_once_is_told_to_stay(hub):
    hub.start(worker("main", 'command = ["true"]'))
    until(lambda: "A worker must stay to serve" in hub.log())


def test_sighup_reloads_and_logs_what_is_wrong(hub):
    hub.start(shell("main"))
    hub.configure(shell("main", 'calls = ["mian"]'))
    hub.process.send_signal(signal.SIGHUP)
    until(lambda: "The old configuration stays in force" in hub.log(), "the complaint")
    hub.configure(shell("main") + shell("extra"))
    hub.process.send_signal(signal.SIGHUP)
    until(lambda: "Added [agents.extra]." in hub.log(), "the reload")
    assert result(hub, hub.send("extra", "echo here")) == "here"


def test_stopping_lets_a_turn_finish_and_starts_no_other(hub):
    hub.start(shell("main", "concurrency = 1"), server='drain = "1m"')
    running = hub.reach(hub.send("main", f"{GATE}; echo first >> ran"), "running")["id"]
    queued = hub.send("main", "echo second >> ran")
    hub.process.terminate()
    until(lambda: "Stopping" in hub.log(), "the hub to begin stopping")
    hub.write("open", "")
    until(lambda: hub.process.poll() == 0, "the hub to stop")
    assert hub.lines("ran") == ["first"]
    hub.start()
    hub.reach(queued, "completed")
    assert (hub.lines("ran"), hub.task(running)["turns"]) == (["first", "second"], 1)


def test_a_turn_that_outlasts_the_drain_is_given_back_and_spends_no_attempt(hub):
    hub.start(shell("main", "attempts = 1"), server='drain = "10ms"')
    task = hub.reach(hub.send("main", f"{GATE}; echo done"), "running")["id"]
    assert hub.stop() == 0
    hub.write("open", "")
    hub.start()
    assert result(hub, task) == "done"
    assert (len(hub.events(task, "interrupted")), hub.events(task, "crashed")) == (1, [])
