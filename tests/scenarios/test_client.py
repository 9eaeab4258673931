"""Starting, following and answering tasks from outside."""

import json
import random

from harness import PATIENCE, free_port, until


def printed(process):
    return [json.loads(line) for line in process.said().split("\n") if line.startswith("{")]


def test_send_wait_and_answer(fleet):
    fleet.start()
    task = fleet.client("send", "main", "choose")["id"]
    waiting = fleet.client("wait", task)
    assert (waiting["reason"], waiting["questions"]) == ("question", ["Which style?"])
    [question] = fleet.client("inbox")
    assert (question["task"], question["choices"]) == (task, ["Ink", "Oil paint"])
    why = fleet.client("why", task)
    assert "Which style?" in why["text"]
    assert why["command"].startswith("parlor answer")

    assert fleet.client("answer", task, "chalk", status=1)["code"] == "unfit"
    assert fleet.client("answer", question["id"], "2") == {"state": "answered"}
    assert fleet.client("wait", task)["text"] == "Oil paint"
    assert fleet.client("answer", question["id"], "1", status=1)["code"] == "closed"

    form = fleet.run("form", "question")["id"]
    fleet.client("answer-json", form, '{"width": 4}')
    assert fleet.data(form) == {"width": 4}


def test_send_carries_its_options(fleet, hub):
    fleet.start()
    first = fleet.run("ask", "question")["id"]
    options = {"data": [1], "metadata": {"a": 1}, "thread": "chat", "after": [first], "key": "k"}
    arguments = ("send", "main", "describe", json.dumps(options | {"priority": 3}))
    sent = fleet.client(*arguments)
    assert sent["reason"] == "dependency"
    assert fleet.client(*arguments)["id"] == sent["id"]
    assert fleet.client("send", "main", "other", '{"key": "k"}', status=1)["code"] == "conflict"

    hub.answer(first, "ink")
    seen = fleet.data(sent["id"])
    assert (seen["data"], seen["metadata"], seen["after"]) == ([1], {"a": 1}, ["ink"])
    assert hub.task(sent["id"])["priority"] == 3
    assert fleet.run("nothing", thread="chat")["thread"] == sent["thread"]
    hub.reach(fleet.client("send", "absent", "x", '{"deadline_ms": 1500}')["id"], "failed")


def test_refusals_keep_their_code_and_hint(fleet, hub):
    fleet.up()
    refused = fleet.client("send", "mian", "x", status=1)
    assert refused["code"] == "unknown_agent"
    assert "`main`" in refused["hint"]
    for operation in ("get", "wait", "cancel"):
        assert fleet.client(operation, "zzzzzzzz", status=1)["code"] == "not_found"
    wrong = {"PARLOR_URL": hub.url, "PARLOR_TOKEN": "wrong"}
    assert fleet.client("inbox", status=1, env=wrong)["code"] == "unauthorized"


def test_a_proxy_in_the_environment_does_not_capture_loopback(fleet):
    fleet.up()
    nowhere = f"http://127.0.0.1:{free_port()}"
    env = {"http_proxy": nowhere, "all_proxy": nowhere, "no_proxy": ""}
    env |= {name.upper(): value for name, value in env.items()}
    fleet.worker(env=env)
    assert fleet.result(fleet.client("send", "main", "echo direct", env=env)["id"]) == "direct"


def test_pause_resume_cancel_and_retry(fleet, hub):
    fleet.up()
    task = fleet.send("paint")
    assert fleet.client("pause", task)["reason"] == "paused"
    assert fleet.client("resume", task)["reason"] == "no_worker"
    fleet.worker(version="2")

    for how, run_again in [([], []), (["prime"], ["prime"]), (["fresh"], ["sketch", "prime"])]:
        fleet.question(task, "Ink or oil?")
        before = fleet.marks()
        assert fleet.client("cancel", task)["state"] == "canceled"
        task = fleet.client("retry", task, *how)["id"]
        fleet.question(task, "Ink or oil?")
        assert fleet.marks() == before + run_again


def test_files_go_up_and_come_down(fleet, hub):
    fleet.start()
    for size in (10, 5_000_000):
        content = random.Random(size).randbytes(size)
        (hub.folder / "in.bin").write_bytes(content)
        task = fleet.client("send", "main", "files", '{"files": ["in.bin"]}')["id"]
        hub.reach(task, "completed")
        assert fleet.client("download", task, "out.bin") == {"name": "copy-in.bin", "size": size}
        assert (hub.folder / "out.bin").read_bytes() == content[::-1]


def test_a_client_rides_out_a_restart_and_no_event_is_lost_or_repeated(fleet, hub):
    fleet.start()
    task = fleet.at_gate()
    follower, waiter = fleet.spawn("client", "follow", task, 1), fleet.spawn("client", "wait", task)
    until(lambda: "halfway" in follower.said(), "the follower to catch up")
    hub.kill()
    env = {"PARLOR_URL": hub.url, "PARLOR_TOKEN": hub.token}
    sender = fleet.spawn("client", "send", "main", "echo patient", env=env)
    fleet.open_gate()
    hub.start()

    assert [process.wait(PATIENCE) for process in (follower, waiter, sender)] == [0, 0, 0]
    record = [{name: e[name] for name in ("seq", "kind", "text")} for e in hub.events(task)]
    assert printed(follower) == record[1:]
    assert printed(waiter)[0]["text"] == "one two from 1"
    assert fleet.result(printed(sender)[0]["id"]) == "patient"
    assert len(hub.get("/tasks")["tasks"]) == 2
