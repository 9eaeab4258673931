"""Workers and hubs that die, freeze, block or shut down."""

import json
import os
import signal

from harness import PATIENCE, free_port, until


def test_a_killed_worker_is_replaced_without_waiting_out_the_lease(fleet):
    first = fleet.start(server='lease = "1h"')
    task = fleet.at_gate()
    fleet.worker(version="2")
    first.kill()
    fleet.until_marked("two", times=2)
    fleet.open_gate()
    assert fleet.result(task) == "one two from 2"
    assert fleet.marks() == ["top", "one", "two", "top", "two"]


def test_parlor_restarts_a_worker_that_it_runs_and_keeps_its_output(fleet, hub):
    command = ["sh", "-c", 'echo "$$"; exec "$@"', "sh", *fleet.program, "work", 1, 1, "main"]
    fleet.up(main=f"command = {json.dumps([str(word) for word in command])}")
    task = fleet.at_gate()

    def pids():
        return [int(line) for line in hub.lines(".parlor/logs/main.log") if line.isdigit()]

    os.kill(until(pids, "the worker's output")[0], signal.SIGKILL)
    fleet.until_marked("two", times=2)
    fleet.open_gate()
    assert fleet.result(task) == "one two from 1"
    assert fleet.marks().count("one") == 1
    until(lambda: len(pids()) == 2, "the second worker's output")


def test_a_frozen_worker_loses_its_turn_and_its_late_result_does_not_count(fleet, hub):
    frozen = fleet.start(server='lease = "3s"')
    task = fleet.at_gate()
    frozen.send_signal(signal.SIGSTOP)
    second = fleet.worker(version="2")
    fleet.until_marked("two", times=2)
    fleet.open_gate()
    assert fleet.result(task) == "one two from 2"
    record = hub.events(task)

    second.kill()
    frozen.send_signal(signal.SIGCONT)
    until(lambda: [w["version"] for w in fleet.workers()] == ["1"], "the frozen worker's return")
    assert fleet.run("echo thawed")["text"] == "thawed"
    assert hub.events(task) == record


def test_a_turn_goes_on_when_the_hub_is_killed_and_restarted(fleet, hub):
    worker = fleet.start()
    task = fleet.at_gate()
    hub.kill()
    until(lambda: "retrying" in worker.said().lower(), "the worker to notice")
    fleet.open_gate()
    hub.start()
    assert fleet.result(task) == "one two from 1"
    assert fleet.marks() == ["top", "one", "two"]
    assert hub.task(task)["turns"] == 1
    assert len(hub.events(task, "progress")) == len(hub.events(task, "log")) == 1


def test_a_worker_waits_visibly_for_a_hub_and_follows_it_to_another_port(fleet, hub):
    worker = fleet.worker()
    until(lambda: "retrying" in worker.said().lower(), "the worker to say that it is retrying")
    fleet.up()
    assert fleet.run("echo one")["text"] == "one"
    hub.stop()
    hub.url = f"http://127.0.0.1:{free_port()}"
    fleet.up()
    assert fleet.run("echo two")["text"] == "two"


def test_a_blocked_event_loop_keeps_its_lease(fleet, hub):
    worker = fleet.start(server='lease = "6s"')
    task = fleet.send("block")
    fleet.until_marked("blocking")
    # By the hub's own clock, more than a lease goes by.
    hub.reach(hub.send("absent", "tick", deadline="8s"), "failed")
    until(lambda: "block" in worker.said().lower() and task in worker.said(), "the warning")
    fleet.open_gate()
    assert fleet.result(task) == "unblocked"
    assert hub.task(task)["turns"] == 1


def test_a_draining_worker_finishes_what_it_can(fleet, hub):
    worker = fleet.start()
    task = fleet.at_gate()
    worker.terminate()
    fleet.open_gate()
    assert worker.wait(PATIENCE) == 0
    assert hub.task(task)["text"] == "one two from 1"


def test_a_draining_worker_gives_back_the_rest_at_no_cost(fleet, hub):
    worker = fleet.start(main="attempts = 1")
    task = fleet.at_gate()
    worker.terminate()
    assert worker.wait(PATIENCE) == 0
    hub.reach(task, "no_worker")
    assert len(hub.events(task, "interrupted")) == 1
    fleet.open_gate()
    fleet.worker(version="2")
    assert fleet.result(task) == "one two from 2"
    assert fleet.marks().count("one") == 1
