"""Asking ends the turn, and the answer begins another."""

from concurrent.futures import ThreadPoolExecutor

from harness import until

STYLE = "Ink or oil?"


def test_a_waiting_task_survives_an_edit_that_adds_a_step(fleet, hub):
    old = fleet.start()
    task = fleet.send("paint")
    fleet.question(task, STYLE)
    old.kill()
    until(lambda: not fleet.workers(), "the old worker to be gone")
    fleet.worker(version="2")
    hub.answer(task, "oil")
    assert fleet.result(task) == "sketch in oil"
    assert fleet.marks() == ["sketch", "prime"]
    assert len(hub.events(task, "asked")) == len(hub.events(task, "progress")) == 1
    assert [e["worker"]["version"] for e in hub.events(task, "turn_started")] == ["1", "2"]


def test_many_waiting_tasks_occupy_no_slot(fleet, hub):
    fleet.up()
    fleet.worker(slots=1)
    with ThreadPoolExecutor(8) as pool:
        tasks = list(pool.map(fleet.send, ["ask"] * 200))

    def waiting():
        return next(agent for agent in hub.get("/agents") if agent["name"] == "main")["waiting"]

    until(lambda: waiting() == len(tasks), "every task to wait")
    until(lambda: [(w["slots"], w["busy"]) for w in fleet.workers()] == [(1, 0)], "a free slot")
    assert fleet.run("echo free")["text"] == "free"
    hub.answer(tasks[100], "ink")
    assert fleet.result(tasks[100]) == "ink"


def test_questions_side_by_side_let_a_running_step_finish(fleet, hub):
    fleet.start()
    task = fleet.send("both")
    until(lambda: len(hub.task(task).get("questions", [])) == 2, "both questions")
    fleet.until_marked("slow")
    fleet.open_gate()
    fleet.reply(task, "Second?", "B")
    fleet.reply(task, "First?", "A")
    assert fleet.result(task) == "A B slow"
    assert fleet.marks() == ["slow"]
    assert [event["turn"] for event in hub.events(task, "step")] == [1]
    assert not hub.events(task, "log")


def test_choices_schemas_and_approvals(fleet, hub):
    fleet.start()

    def refuse_then_accept(scenario, question, unfit, answer):
        task = fleet.send(scenario)
        asked = fleet.question(task, question)["id"]
        refused = hub.http.post("/answers", json={"to": asked, "text": unfit})
        assert refused.json()["error"]["code"] == "unfit"
        hub.answer(asked, answer)
        return task

    choice = refuse_then_accept("choose", "Which style?", "chalk", " oil  PAINT")
    assert fleet.result(choice) == "Oil paint"
    form = refuse_then_accept("form", "What size?", '{"width": "wide"}', '{"width": 3}')
    assert fleet.data(form) == {"width": 3}
    assert fleet.result(refuse_then_accept("approve", "Ship it?", "maybe", "yes")) == "approved"
    assert fleet.result(refuse_then_accept("approve", "Ship it?", "maybe", "no")) == "declined"


def test_expiry_is_its_own_outcome(fleet):
    fleet.start()
    assert fleet.run("expire catch")["text"] == "expired"
    failed = fleet.run("expire", "failed")
    assert "late" in failed["error"]["message"]
    assert failed["turns"] == 2


def test_a_swallowed_wait_is_detected_and_the_task_still_waits(fleet, hub):
    worker = fleet.start()
    task = fleet.send("swallow")
    fleet.reply(task, STYLE, "ink")
    assert fleet.result(task) == "ink"
    # Only Python unwinds a handler by a means that the handler can always catch.
    if (logs := hub.events(task, "log")) or fleet.language == "python":
        assert any("set aside" in event["text"] for event in logs)
        until(lambda: "swallowed" in worker.said() and task in worker.said(), "the warning")
