"""Calls, budgets, holds and sleeps."""

from harness import until


def children(hub, task):
    return hub.get("/tasks", parent=task)["tasks"]


def test_a_call_frees_its_slot_and_carries_the_whole_request(fleet, hub):
    fleet.up()
    fleet.worker(slots=1)
    assert fleet.run("call helper call helper echo deep")["text"] == "got got deep"

    task = fleet.send("forward describe")
    seen = fleet.data(task)
    assert (seen["caller"], seen["data"]) == ("agent", {"n": 1})
    assert seen["metadata"] == {"from": "parent"}
    assert [(child["id"], child["priority"]) for child in children(hub, task)] == [(seen["id"], 7)]


def test_children_run_side_by_side_and_results_keep_their_order(fleet, hub):
    fleet.start()
    task = fleet.send("fan ask,echo b,reject no,echo d")
    question = fleet.question(task, "Ink or oil?")
    until(lambda: len(hub.events(task, "child_ended")) == 3, "the other children to end")
    hub.answer(question["id"], "a")
    assert fleet.data(task) == ["completed:a", "completed:b", "rejected:", "completed:d"]
    assert len(children(hub, task)) == 4


def test_an_unsuccessful_child_raises(fleet, hub):
    fleet.start()
    assert fleet.run("rescue reject not mine")["text"] == "rejected: not mine"
    assert fleet.run("rescue ask")["text"].startswith("failed:")
    uncaught = fleet.run("call helper fail no paint", "failed")
    assert "no paint" in uncaught["error"]["message"]
    assert "message" not in uncaught
    assert not hub.events(uncaught["id"], "crashed")


def test_a_call_outside_the_allow_list_names_the_rule(fleet, hub):
    fleet.start()
    task = fleet.run("call absent echo x", "failed")
    assert "`main` may not call `absent`" in task["error"]["message"]
    assert "`calls` under [agents.main]" in task["error"]["message"]
    assert (task["turns"], children(hub, task["id"])) == (1, [])
    assert "`helpr`" in fleet.run("call helpr echo x", "failed")["error"]["message"]


def test_a_parent_answers_what_it_can_and_passes_on_the_rest(fleet, hub):
    fleet.start()
    assert fleet.run("boss ask")["text"] == "got oil"
    for scenario, question, answer, result in [
        ("boss choose", "Which style?", "1", "got Ink"),
        ("boss operator", "Which code?", "42", "got 42"),
        ("boss approve", "Ship it?", "yes", "got approved"),
    ]:
        task = fleet.send(scenario)
        fleet.reply(task, question, answer)
        assert fleet.result(task) == result
        # A question for a person never stops at the parent.
        assert len(hub.events(task, "asked")) == (2 if scenario == "boss choose" else 1)


def test_cancelling_a_parent_stops_its_running_child(fleet, hub):
    fleet.start()
    task = fleet.send("call helper steps")
    fleet.until_marked("two")
    hub.post(f"/tasks/{task}/cancel")
    hub.reach(children(hub, task)[0]["id"], "canceled")
    fleet.until_marked("stopped")


def test_usage_counts_against_the_trees_budget(fleet):
    fleet.start(main="budget = { tokens = 100 }")
    assert fleet.run("call helper spend 60")["usage"] == {"tokens": 60, "cost": 0.25}
    over = fleet.run("spend 101", "failed")
    assert "`budget.tokens` under [agents.main]" in over["error"]["message"]
    assert (over["turns"], over["usage"]["tokens"]) == (1, 101)


def test_endless_calls_and_sleeps_stop_at_the_budget(fleet, hub):
    fleet.start(main="budget = { turns = 40 }")
    tree = hub.get(f"/tasks/{fleet.run('recurse', 'failed')['id']}/tree")
    assert len(tree) == 9
    assert "`budget.depth`" in tree[-1]["error"]["message"]
    sleeper = fleet.run("insomnia", "failed")
    assert "`budget.turns`" in sleeper["error"]["message"]
    assert sleeper["turns"] == 40


def test_a_sleep_ends_the_turn(fleet):
    fleet.start()
    task = fleet.run("sleep 20")
    assert (task["text"], task["turns"], fleet.marks()) == ("rested", 2, ["top", "top"])
    fleet.run("sleep 3600000", "timer")
    until(lambda: fleet.workers()[0]["busy"] == 0, "the slot to be free")


def test_a_scoped_hold_outlives_a_wait_and_is_released_after_its_block(fleet, hub):
    fleet.start()
    first = fleet.send("scoped repo")
    fleet.question(first, "Inside?")
    second = fleet.run("hold repo", "hold")["id"]
    assert hub.task(first)["holds"] == ["repo"]

    hub.answer(first, "yes")
    fleet.question(first, "Outside?")
    assert "holds" not in hub.task(first)
    fleet.reply(second, "Got repo?", "yes")
    assert fleet.result(second) == "held"
    hub.answer(first, "yes")
    assert fleet.result(first) == "left"


def test_a_wait_that_would_close_a_cycle_fails_and_names_it(fleet, hub):
    fleet.start()
    first, second = fleet.send("hold a b"), fleet.send("hold b a")
    fleet.question(second, "Got b?")
    fleet.reply(first, "Got a?", "yes")
    hub.reach(first, "hold")
    hub.answer(second, "yes")
    error = hub.reach(second, "failed")["error"]["message"]
    assert all(words in error for words in ("cycle", "`a`", "`b`", "same order"))
    fleet.reply(first, "Got b?", "yes")
    assert fleet.result(first) == "held"
