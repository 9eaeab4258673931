"""Any node serves any task."""

import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from cluster import stream
from fleet import agent_named, result, shell, stranger, tasks, worker
from harness import DEMO, is_alive, until

TEXT = "Bees carry pollen. Pollen lets orchards fruit. Orchards need bees."
SHORT_LEASE = 'lease = "6s"'


@pytest.mark.parametrize("bus", [False, True], ids=["notify", "nats"])
def test_started_on_one_node_streamed_from_a_second_and_answered_on_a_third(cluster, nats, bus):
    a, b, c = cluster.start(3, DEMO, f'bus = "{nats.url}"' if bus else "")
    task = a.send("summarizer", TEXT)
    seen = []
    with b.http.stream("GET", f"/tasks/{task}/stream") as response:
        for name, item in stream(response):
            seen.append(item)
            if name == "event" and item["kind"] == "input_required":
                a.kill()
                c.answer(task, "short")
    *events, ended = seen
    assert (ended["id"], ended["state"]) == (task, "completed")
    assert [event["seq"] for event in events] == list(range(1, ended["seq"] + 1))
    assert events == c.events(task)
    assert [event["key"] for event in events if event["kind"] == "step"] == [
        *("read", "themes", "pick", "write")
    ]


def test_a_stranger_goes_on_at_any_node_and_a_repeat_starts_nothing(cluster):
    a, b = cluster.start(2, DEMO)
    message = {"messageId": "once", "role": "ROLE_USER", "parts": [{"text": TEXT}]}
    with ThreadPoolExecutor() as pool:
        send = lambda node: stranger(node, "summarizer", "SendMessage", message=message)  # noqa: E731
        list(pool.map(send, [a, b] * 4))
    [task] = tasks(b)
    answer = message | {"messageId": "two", "taskId": task["id"], "parts": [{"text": "long"}]}
    stranger(b, "summarizer", "SendMessage", message=answer)
    assert 'You answered "long"' in a.reach(task["id"], "completed")["message"]


def test_nodes_that_start_together_share_one_board_and_one_token(cluster):
    with ThreadPoolExecutor() as pool:
        nodes = list(pool.map(lambda node: node.start(), [cluster.add(DEMO) for _ in range(4)]))
    assert len({node.token for node in nodes}) == 1
    task = nodes[0].send("summarizer", TEXT)
    assert {node.task(task)["id"] for node in nodes} == {task}


def test_one_of_several_answers_at_once_wins(cluster):
    nodes = cluster.start(3, DEMO)
    task = nodes[0].reach(nodes[0].send("summarizer", TEXT), "question")["id"]
    with ThreadPoolExecutor() as pool:
        answer = lambda node: node.http.post("/answers", json={"to": task, "text": node.url})  # noqa: E731
        replies = list(pool.map(answer, nodes))
    assert sorted(reply.status_code for reply in replies) == [200, 409, 409]
    assert len(nodes[1].events(task, "answered")) == 1


def test_a_worker_on_one_node_serves_the_others_and_is_seen_there(cluster):
    a, b = cluster.start(2, worker("clerk"))
    task = a.reach(a.send("clerk", "hello"), "no_worker")["id"]
    cluster.worker(b)
    a.reach(task, "question")
    until(lambda: agent_named(a, "clerk")["workers"], "the worker to show on the other node")
    a.answer(task, "Ink")
    assert result(a, task).startswith("hello Ink")


def test_cancelling_on_one_node_stops_the_process_on_another(cluster):
    a, b = cluster.start(2, shell("sh"), 'lease = "1h"')
    task = a.send("sh", "parlor progress $$; sleep 600")
    pid = int(until(lambda: b.task(task).get("progress")))
    b.post(f"/tasks/{task}/cancel")
    until(lambda: not is_alive(pid), "the process to be stopped")


def test_a_dead_nodes_turn_moves_on_and_spends_no_attempt(cluster):
    a, b = cluster.start(2, shell("sh", "attempts = 1"), SHORT_LEASE)
    script = f"parlor step once -- sh -c 'echo ran >> {cluster.folder}/ledger'\n"
    task = a.send("sh", script + f'[ "$PARLOR_URL" = {b.url} ] || sleep 600; echo moved')
    until(lambda: a.events(task, "step"))
    a.kill()
    assert result(b, task) == "moved"
    assert cluster.lines("ledger") == ["ran"]
    assert not b.events(task, "crashed")


def test_a_frozen_node_holds_nobody_up_and_its_late_result_is_refused(cluster):
    a, b = cluster.start(2, shell("sh"), SHORT_LEASE)
    gate = f"until [ -e {cluster.folder}/open ]; do sleep 0.05; done"
    task = a.send("sh", f'parlor progress "$PARLOR_URL"; {gate}; echo "$PARLOR_URL"')
    until(lambda: b.task(task).get("progress") == a.url)
    a.process.send_signal(signal.SIGSTOP)
    (cluster.folder / "open").touch()
    assert result(b, task) == b.url
    a.process.send_signal(signal.SIGCONT)
    until(lambda: not any(runner["busy"] for runner in agent_named(a, "sh")["workers"]))
    assert result(a, task) == b.url
    assert len(a.events(task, "ended")) == 1


@pytest.mark.parametrize("rule", ["concurrency", "hold", "thread"])
def test_limits_holds_and_thread_order_hold_across_nodes(cluster, rule):
    nodes = cluster.start(3, shell("sh", "concurrency = 1" if rule == "concurrency" else ""))
    ledger = cluster.folder / "ledger"
    script = "parlor hold desk || exit\n" if rule == "hold" else ""
    script += f"echo in $PARLOR_TASK >> {ledger}; parlor progress working; echo out >> {ledger}"
    thread = {"thread": "one"} if rule == "thread" else {}
    sent = [node.send("sh", script, **thread) for node in nodes * 4]
    for task in sent:
        nodes[0].reach(task, "completed")
    lines = cluster.lines("ledger")
    assert [line.split()[0] for line in lines] == ["in", "out"] * len(sent)
    order = [line.split()[1] for line in lines[::2]]
    assert order == sent if rule == "thread" else sorted(order) == sorted(sent)


def test_a_wide_tree_shared_by_all_nodes_is_gathered_once(cluster):
    nodes = cluster.start(3, shell("parent", 'calls = ["leaf"]') + shell("leaf"))
    start = 'for n in $(seq 40); do parlor call $n leaf "echo $n" --detach; done\n'
    task = nodes[0].send(
        "parent", start + "for n in $(seq 40); do parlor call $n leaf x || exit; done"
    )
    assert result(nodes[1], task).split() == [str(n) for n in range(1, 41)]
    assert len(nodes[2].events(task, "child_ended")) == 40


def test_timers_schedules_and_notifications_fire_once(cluster):
    config = f"""
{shell("sh")}
{shell("tick")}
[schedules.often]
agent = "tick"
cron = "* * * * * *"
overlap = true
[notify.file]
command = ["sh", "-c", "cat >> {cluster.folder}/told"]
on = ["failure"]
group = "0s"
"""
    nodes = cluster.start(3, config)
    task = nodes[0].send("sh", "parlor sleep nap 1s || exit; exit 9")
    nodes[1].reach(task, "failed")
    assert len(nodes[2].events(task, "woke")) == 1
    until(lambda: cluster.lines("told"))
    runs = len(tasks(nodes[0], agent="tick"))
    until(lambda: len(tasks(nodes[0], agent="tick")) >= runs + 3)
    seconds = [run["created_at"][:19] for run in tasks(nodes[0], agent="tick")]
    assert len(seconds) == len(set(seconds))
    assert len(cluster.lines("told")) == 1


def test_the_whole_board_streams_from_any_node_with_nothing_skipped(cluster):
    nodes = cluster.start(3, DEMO)
    seen = []
    with nodes[0].http.stream("GET", "/stream") as response, ThreadPoolExecutor() as pool:
        sent = list(pool.map(lambda node: node.send("summarizer", TEXT), nodes * 10))
        for name, event in stream(response):
            seen += [event] * (name == "event")
            if sum(event["kind"] == "input_required" for event in seen) == len(sent):
                break
    for task in sent:
        own = [event["seq"] for event in seen if event["task"] == task]
        assert own == [event["seq"] for event in nodes[1].events(task)]


def test_a_rolling_restart_drops_nothing(cluster):
    a, b = cluster.start(2, shell("sh", "attempts = 1"), 'drain = "1h"')
    gate = f"parlor progress waiting; until [ -e {cluster.folder}/open ]; do sleep 0.05; done"
    running = a.send("sh", f"{gate}; echo $PARLOR_URL")
    until(lambda: a.task(running).get("progress"))
    a.process.terminate()
    until(lambda: httpx.get(f"{a.url}/readyz").status_code == 503)
    assert result(b, a.send("sh", "echo $PARLOR_URL")) == b.url
    (cluster.folder / "open").touch()
    assert a.process.wait(60) == 0
    assert result(b, running) == a.url
    a.start()
    assert b.stop() == 0
    assert result(a, a.send("sh", "echo $PARLOR_URL")) == a.url


def test_with_the_database_down_nothing_is_acknowledged_and_work_goes_on_after(cluster, postgres):
    [node] = cluster.start(1, worker("clerk", "attempts = 1"))
    cluster.worker(node)
    task = node.reach(node.send("clerk", "gated"), "question")["id"]
    node.answer(task, "Ink")
    until(lambda: f"{task} second" in cluster.lines("ledger"))

    postgres.kill()
    (cluster.folder / "open").touch()
    refused = node.http.post("/tasks", json={"agent": "clerk", "text": "lost"})
    assert (refused.status_code, refused.json()["error"]["code"]) == (503, "unavailable")
    assert "retry-after" in refused.headers
    assert httpx.get(f"{node.url}/readyz").status_code == 503

    postgres.start()
    until(lambda: httpx.get(f"{node.url}/readyz").status_code == 200)
    assert result(node, task).startswith("gated Ink")
    assert cluster.lines("ledger") == [f"{task} first", f"{task} second"]
    assert [found["id"] for found in tasks(node)] == [task]


def test_with_the_bus_down_work_still_crosses_nodes(cluster, nats):
    a, b = cluster.start(2, worker("clerk"), f'bus = "{nats.url}"')
    cluster.worker(b)
    nats.kill()
    task = a.reach(a.send("clerk", "hello"), "question")["id"]
    a.answer(task, "Ink")
    assert result(a, task).startswith("hello Ink")


def test_a_database_that_cannot_be_reached_is_one_sentence_with_no_password(cluster, postgres):
    postgres.kill()
    cluster.board = postgres.url.replace("parlor@", "parlor:hunter2@")
    said = cluster.add(DEMO).run("up", status=1).stderr
    assert "hunter2" not in said
    assert len(said.splitlines()) == 1
