"""Delegation, dependencies, queues, holds, budgets and people."""

import json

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
    stranger,
    stranger_says,
    tasks,
    until_idle,
    worker,
)
from harness import until


def error_of(hub, task):
    return hub.reach(task, "failed")["error"]["message"]


def test_two_agents_that_call_each_other_for_ever_stop_at_the_default_depth(hub):
    hub.start(worker("ping", 'calls = ["pong"]') + worker("pong", 'calls = ["ping"]'))
    serve(hub, "ping", "pong")
    root = hub.reach(hub.send("ping", "after you"), "failed")["id"]
    tree = hub.get(f"/tasks/{root}/tree")
    assert [task["agent"] for task in tree] == ["ping", "pong"] * 4 + ["ping"]
    assert {task["state"] for task in tree} == {"failed"}
    said = hub.run("why", root).stdout
    assert "budget of 8 levels of depth. Raise `budget.depth` under [agents.ping]." in said


def test_an_agent_that_starts_children_for_ever_stops_at_the_default_count(hub):
    hub.start(worker("nagger", 'calls = ["absent"]') + worker("absent"))
    serve(hub, "nagger")
    task = hub.send("nagger")
    assert "200 tasks. Raise `budget.tasks` under [agents.nagger]." in error_of(hub, task)
    until_idle(hub, "absent")
    assert [child["state"] for child in tasks(hub, parent=task)] == ["canceled"] * 199


def test_an_agent_that_sleeps_in_a_loop_stops_at_the_default_turns(hub):
    hub.start(worker("dozer"))
    serve(hub, "dozer")
    task = hub.send("dozer")
    for turns in range(50, 501, 50):
        until(lambda turns=turns: hub.task(task)["turns"] >= turns, f"turn {turns}")
    assert "500 turns. Raise `budget.turns` under [agents.dozer]." in error_of(hub, task)
    assert hub.task(task)["turns"] == 500


def test_a_time_budget_ends_the_tree_but_not_while_it_waits_for_a_person(hub):
    hub.start(shell("timed", 'budget = { time = "8s" }', 'calls = ["absent"]') + worker("absent"))
    asker = hub.reach(hub.send("timed", ASK), "question")["id"]
    idler = hub.send("timed", call("absent", ""))
    assert "Raise `budget.time` under [agents.timed]." in error_of(hub, idler)
    hub.reach(child_of(hub, idler), "canceled")
    assert hub.task(asker)["reason"]["kind"] == "question"


@pytest.mark.usefixtures("within_one_day")
def test_a_daily_cap_refuses_callers_and_agents_alike_and_outlasts_a_restart(hub):
    hub.start(shell("dear", "daily = { tasks = 1 }") + shell("main", 'calls = ["dear"]'))
    hub.run("send", "dear", "true")
    hub.kill()
    hub.start()
    rule = "Raise `daily.tasks` under [agents.dear]."
    assert rule in hub.run("send", "dear", "true", status=1).stderr
    assert rule in result(hub, hub.send("main", "parlor call k dear true 2>&1; true"))
    assert len(tasks(hub, agent="dear")) == 1


def test_cancelling_a_wide_tree_ends_it_all_even_across_a_crash(hub):
    limits = "budget = { tasks = 2000 }"
    hub.start(worker("fan", 'calls = ["fan", "absent"]', limits) + worker("absent"))
    serve(hub, "fan")
    root = hub.send("fan", "5 200")
    until(lambda: agent_named(hub, "fan")["waiting"] == 6, "the tree to grow")
    assert agent_named(hub, "absent")["queued"] == 1_000

    hub.post(f"/tasks/{root}/cancel")
    hub.kill()
    hub.start()
    until_idle(hub, "absent")
    assert [task["state"] for task in tasks(hub)] == ["canceled"] * 1_006
    assert hub.json("why") == []


def test_a_task_starts_after_all_that_it_comes_after_and_can_read_their_results(hub):
    hub.start(shell("main"))
    first, second = hub.send("main", "echo first"), hub.send("main", ASK)
    last = hub.send("main", 'cat "$PARLOR_CONTEXT"', after=[first, second])
    hub.reach(first, "completed")
    hub.reach(second, "question")
    assert hub.reach(last, "dependency")["turns"] == 0
    hub.answer(second, "second")
    results = {other["task"]: other["text"] for other in json.loads(result(hub, last))["after"]}
    assert {task: text.strip() for task, text in results.items()} == {
        first: "first",
        second: "second",
    }


def test_a_deadline_fails_a_task_wherever_it_is(hub):
    hub.start(shell("main", 'calls = ["absent"]') + worker("absent"))
    queued = hub.send("absent", deadline="100ms")
    dependent = hub.send("main", after=[queued])
    running = hub.send("main", GATE, deadline="500ms")
    parent = hub.send("main", "parlor call k absent x --timeout 100ms 2>&1; true")
    assert error_of(hub, queued) == error_of(hub, running) == "Its deadline passed."
    assert f"absent's task {queued}, which ended as failed" in error_of(hub, dependent)
    assert "Its deadline passed." in result(hub, parent)


def test_higher_priority_goes_first_and_then_the_oldest(hub):
    hub.start(shell("narrow", "concurrency = 1"))
    hub.reach(hub.send("narrow", GATE), "running")
    for name, priority in [("e", -1), ("c", 0), ("b", 2), ("d", 0), ("a", 7)]:
        hub.send("narrow", f"echo {name} >> order", priority=priority)
    hub.write("open", "")
    until_idle(hub, "narrow")
    assert hub.lines("order") == list("abcde")


def test_callers_take_turns_however_much_one_has_sent(hub):
    narrow = shell("narrow", "concurrency = 1", 'doors = ["a2a"]')
    hub.start(narrow + shell("main", 'calls = ["narrow"]'))
    hub.reach(hub.send("narrow", GATE), "running")
    for _ in range(6):
        stranger_says(hub, "narrow", "echo stranger >> order")
    for _ in range(2):
        hub.send("narrow", "echo person >> order")
        hub.reach(hub.send("main", call("narrow", "echo agent >> order")), "children")
    hub.write("open", "")
    until_idle(hub, "narrow")
    order = hub.lines("order")
    assert sorted(order[:3]) == sorted(order[3:6]) == ["agent", "person", "stranger"]
    assert order[6:] == ["stranger"] * 4


def test_concurrency_limits_turns_but_not_waiting_tasks_and_follows_a_reload(hub):
    def counts():
        agent = agent_named(hub, "narrow")
        return agent["waiting"], agent["running"], agent["queued"]

    hub.start(shell("narrow", "concurrency = 2"))
    for script in [ASK] * 3 + [GATE] * 5:
        hub.send("narrow", script)
    until(lambda: counts() == (3, 2, 3), "two turns")
    hub.configure(shell("narrow", "concurrency = 3"))
    hub.run("reload")
    until(lambda: counts() == (3, 3, 2), "three turns")


def test_concurrency_counts_across_workers(hub):
    hub.start(worker("flaky", "concurrency = 1"))
    serve(hub, "flaky"), serve(hub, "flaky")
    until(lambda: len(agent_named(hub, "flaky")["workers"]) == 2, "both workers")
    hub.run("pause", "--agent", "flaky")
    sent = [hub.send("flaky", "x") for _ in range(10)]
    hub.run("resume", "--agent", "flaky")
    until_idle(hub, "flaky")
    turns = sorted(
        (hub.events(task, "turn_started")[0]["at"], hub.events(task, "ended")[0]["at"])
        for task in sent
    )
    moments = [moment for turn in turns for moment in turn]
    assert moments == sorted(moments)


def test_a_hold_goes_round_in_order_outlasts_a_restart_and_is_lent_to_a_child(hub):
    hub.start(shell("main", 'calls = ["main"]'))
    take = "parlor hold repo || exit\n"
    script = take + ASK + call("main", take + "echo child >> order")
    holder = hub.reach(hub.send("main", script), "question")["id"]
    waiters = [hub.reach(hub.send("main", f"{take}echo {n} >> order"), "hold") for n in "abc"]
    hub.kill()
    hub.start()
    hub.run("cancel", waiters[1]["id"])
    hub.answer(holder, "ink")
    until_idle(hub, "main")
    assert hub.lines("order") == ["child", "a", "c"]


def test_a_parent_that_waits_for_its_childs_hold_lets_the_childs_question_rise(hub):
    hub.start(worker("boss", 'calls = ["clerk"]') + shell("clerk"))
    serve(hub, "boss")
    task = hub.send("boss", "parlor hold desk || exit\n" + ASK)
    [question] = until(lambda: hub.get("/questions"), "the question to reach a person")
    hub.answer(question["id"], "ink")
    assert result(hub, task) == "ink"


def test_a_human_agents_task_waits_in_the_inbox_and_the_answer_is_its_result(hub):
    hub.start(shell("main", 'calls = ["lawyer"]') + '[agents.lawyer]\nkind = "human"')
    task = hub.send("main", call("lawyer", "May we print this?"))
    [question] = until(lambda: hub.json("inbox"), "the question")
    assert (question["agent"], question["text"]) == ("lawyer", "May we print this?")
    hub.kill()
    hub.start()
    hub.run("answer", question["id"], "Not the second page")
    assert result(hub, task) == "Not the second page"
    assert "already answered by owner" in hub.run("answer", question["id"], "No", status=1).stderr


def test_a_human_agents_task_fails_when_nobody_answers_in_time(hub):
    hub.start('[agents.lawyer]\nkind = "human"\nquestion_timeout = "50ms"')
    task = hub.reach(hub.send("lawyer", "May we print this?"), "failed")
    assert task["message"] == "Nobody answered in time."
    assert hub.json("inbox") == []


def test_a_stranger_answers_a_risen_question_but_never_sees_an_approval(hub):
    def seen():
        return stranger(hub, "main", "GetTask", id=root)["result"]

    def until_asked(text):
        until(lambda: [question["text"] for question in hub.get("/questions")] == [text], text)

    hub.start(
        shell("main", 'calls = ["helper"]', 'doors = ["a2a"]')
        + shell("helper", 'calls = ["helper", "lawyer"]')
        + '[agents.lawyer]\nkind = "human"'
    )
    hub.write("deep.sh", ASK + "parlor ask pay Pay? --approval || exit\n" + call("lawyer", "Sue?"))
    asked = stranger_says(hub, "main", call("helper", call("helper", "sh deep.sh")))
    root = asked["result"]["task"]["id"]
    until(lambda: seen()["status"]["state"] == "TASK_STATE_INPUT_REQUIRED", "the question")
    assert seen()["status"]["message"]["parts"] == [{"text": "Ink or oil?"}]
    assert "result" in stranger_says(hub, "main", "ink", taskId=root)

    for secret, answer in [("Pay?", "no"), ("Sue?", "never")]:
        until_asked(secret)
        assert seen()["status"]["state"] == "TASK_STATE_WORKING"
        assert "error" in stranger_says(hub, "main", "yes", taskId=root)
        hub.answer(root, answer)
    assert result(hub, root).split() == ["ink", "no", "never"]
    assert not any(secret in json.dumps(seen()) for secret in ("Pay?", "Sue?", "helper ("))


@pytest.mark.parametrize("typed", ["oil paint", "  OIL   Paint ", "2"])
def test_a_choice_matches_as_people_type_it(hub, typed):
    hub.start(shell("main"))
    task = hub.send("main", "parlor ask k Which? --choice Ink --choice 'Oil paint'")
    hub.reach(task, "question")
    assert "(1. Ink, 2. Oil paint)" in hub.run("answer", task, "3", status=1).stderr
    hub.run("answer", task, typed)
    assert result(hub, task) == "Oil paint"
