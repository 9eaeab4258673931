"""Every reason for a stall: what `parlor why` says, and that the command it ends with helps."""

import subprocess

import pytest
from fleet import (
    ASK,
    GATE,
    call,
    child_of,
    follow_advice,
    masked,
    result,
    shell,
    stranger_says,
    worker,
)
from harness import until

AGENTS = (
    shell("editor", 'calls = ["critic", "absent"]', 'doors = ["a2a"]')
    + shell("critic")
    + shell("painter")
    + shell("narrow", "concurrency = 1")
    + shell("quiet", 'stall_after = "50ms"')
    + shell("patient", "attempts = 100")
    + shell("capped", "daily = { tokens = 10 }")
    + worker("absent")
)


@pytest.fixture
def hub(hub):
    return hub.start(AGENTS)


def why(hub, asked, **ids):
    """What is printed, on one line."""
    return " ".join(masked(hub.run("why", asked).stdout, **ids).split())


def stalls(hub, **ids):
    return [" ".join(line.split()) for line in masked(hub.run("why").stdout, **ids).splitlines()]


def stalled(hub, agent, script, goal, **more):
    return hub.reach(hub.send(agent, script, **more), goal)["id"]


def question_of(hub, task):
    return hub.task(task)["questions"][0]["id"]


def test_a_chain_through_a_child_and_a_hold_ends_at_a_question(hub):
    painter = stalled(hub, "painter", "parlor hold repo:docs\n" + ASK, "question")
    editor = stalled(hub, "editor", call("critic", "parlor hold repo:docs && echo ok"), "children")
    critic = hub.reach(child_of(hub, editor), "hold")["id"]
    ids = {"e": editor, "c": critic, "p": painter, "q": question_of(hub, painter)}

    assert masked(hub.run("why", editor).stdout, **ids) == (
        "editor (E) waits for critic (C), which waits for the hold `repo:docs`, held by "
        'painter (P), which asked "Ink or oil?" TIME ago.\n'
        "\n"
        "To answer:\n"
        "  parlor answer Q ANSWER\n"
    )
    chain = [(link["task"], link["reason"]) for link in hub.json("why", editor)["chain"]]
    assert chain == [(editor, "children"), (critic, "hold"), (painter, "question")]
    follow_advice(hub, editor, ANSWER="ink")
    assert result(hub, editor) == "ok"


@pytest.mark.parametrize(
    "options, ending",
    [
        ("--choice ink --choice oil", ". To answer, with one of ink, oil: parlor answer Q CHOICE"),
        ("--approval", ". To answer, with one of yes, no: parlor answer Q CHOICE"),
        ("--schema {}", ". To answer, with JSON that fits its schema: parlor answer Q ANSWER"),
        ("--timeout 1h", " (the question expires in TIME). To answer: parlor answer Q ANSWER"),
    ],
)
def test_a_question_says_what_would_fit(hub, options, ending):
    task = stalled(hub, "painter", f"parlor ask k Well? {options}", "question")
    said = why(hub, task, t=task, q=question_of(hub, task))
    assert said == f'painter (T) asked "Well?" TIME ago{ending}'


def test_a_question_for_a_stranger_says_so(hub):
    task = hub.reach(stranger_says(hub, "editor", ASK)["result"]["task"]["id"], "question")
    advice = f"The question is for the caller, {task['caller']['name']}. To answer in their place"
    assert advice in why(hub, task["id"])


def test_of_several_children_it_follows_an_awaited_one_that_needs_a_person(hub):
    script = (
        call("absent", "", "--detach", key="unawaited")
        + "parlor call a critic 'parlor sleep nap 1h'\n"
        + call("critic", ASK)
    )
    editor = stalled(hub, "editor", script, "children")
    _, _, sleeper, asker = (task["id"] for task in hub.get(f"/tasks/{editor}/tree"))
    hub.reach(sleeper, "timer")
    hub.reach(asker, "question")
    said = why(hub, editor, e=editor, c=asker)
    assert said.startswith("editor (E) waits for 2 children, among them critic (C), which asked")


def test_dependency_and_timer(hub):
    sleeper = stalled(hub, "painter", "parlor sleep nap 1h", "timer")
    task = stalled(hub, "critic", "", "dependency", after=[sleeper])
    assert why(hub, task, t=task, s=sleeper) == (
        "critic (T) comes after painter (S), which sleeps for another TIME. "
        "It wakes by itself. To end it instead: parlor cancel S"
    )
    follow_advice(hub, task)
    hub.reach(task, "failed")
    assert why(hub, task, t=task, s=sleeper) == (
        "critic (T) failed TIME ago, because it comes after painter (S), which was canceled TIME "
        "ago by owner. To run it again, keeping its saved steps and answers: parlor retry S"
    )


def test_a_very_long_chain_says_where_to_go_on(hub):
    first = last = hub.send("absent")
    for _ in range(40):
        last = hub.send("critic", after=[last])
    assert "The chain goes on" in why(hub, last)
    assert f"absent ({first[:8]}), which has no worker" in follow_advice(hub, last).stdout


def test_backoff(hub):
    task = hub.send("patient", "[ -e open ] || { echo no quota >&2; exit 75; }")
    # Each resume cuts a back-off short, and the fifth back-off outlasts the test.
    for crashes in range(1, 6):
        hub.post(f"/tasks/{task}/resume")
        until(lambda crashes=crashes: len(hub.events(task, "crashed")) >= crashes, "a crash")
    hub.reach(task, "backoff")
    assert why(hub, task, t=task) == (
        "patient (T) tries again in TIME, after this: the command exited with status 75: no quota. "
        "To try again now: parlor resume T"
    )
    hub.write("open", "")
    follow_advice(hub, task)
    hub.reach(task, "completed")


@pytest.mark.usefixtures("within_one_day")
def test_backoff_at_a_daily_cap(hub):
    hub.run("pause", "--agent", "capped")
    task = hub.send("capped", "echo late")
    hub.run("pause", task)
    spender = hub.send("capped", "parlor usage --tokens 11")
    hub.run("resume", "--agent", "capped")
    hub.reach(spender, "failed")
    hub.run("resume", task)
    hub.reach(task, "backoff")
    assert why(hub, task, t=task).endswith(
        "Raise `daily.tokens` under [agents.capped]. Once it is raised, to go on now: "
        "parlor resume T"
    )
    hub.configure(AGENTS.replace("tokens = 10", "tokens = 20"))
    hub.run("reload")
    follow_advice(hub, task)
    assert result(hub, task) == "late"


def test_paused_by_itself_and_by_an_ancestor(hub):
    editor = stalled(hub, "editor", call("critic", ASK), "children")
    critic = hub.reach(child_of(hub, editor), "question")["id"]
    hub.run("pause", editor)
    hub.answer(critic, "ink")
    hub.reach(critic, "paused")
    assert why(hub, critic, e=editor, c=critic) == (
        "critic (C) is held back by its ancestor editor (E), which was paused by owner TIME ago. "
        "To let it go on: parlor resume E"
    )
    follow_advice(hub, critic)
    assert result(hub, editor) == "ink"


def test_paused_with_its_agent(hub):
    hub.run("pause", "--agent", "critic")
    task = stalled(hub, "critic", "", "paused")
    assert why(hub, task, t=task) == (
        "critic (T) waits because owner paused critic TIME ago. "
        "To let the agent go on: parlor resume --agent critic"
    )
    follow_advice(hub, task)
    hub.reach(task, "completed")


def test_parked(hub):
    tasks = [hub.send("narrow", "echo no quota >&2; exit 75") for _ in range(30)]
    hub.reach(tasks[-1], "parked")
    assert why(hub, tasks[-1], t=tasks[-1]).startswith(
        "narrow (T) is parked, because narrow's turns keep dying: the command exited with status "
        "75: no quota. Nothing is lost: one task is tried now and then, and all go on once that "
        "works, or after `parlor resume --agent narrow`. To see the whole error: parlor show "
    )
    assert "died: the command exited with status 75" in follow_advice(hub, tasks[-1]).stdout


def test_no_worker_connected_or_configured(hub):
    task = stalled(hub, "absent", "", "no_worker")
    assert why(hub, task, t=task) == (
        "absent (T) has no worker connected. "
        "Start a worker for absent. To see that it has joined: parlor agents"
    )
    hub.configure(shell("other"))
    hub.run("reload")
    assert why(hub, task, t=task) == (
        "absent (T) has no worker, because absent is no longer in the configuration. "
        "Cancel it, or put [agents.absent] back in the file and then run: parlor reload"
    )
    hub.configure(shell("absent"))
    follow_advice(hub, task)
    hub.reach(task, "completed")


def test_no_worker_because_it_will_not_start(hub):
    hub.stop()
    hub.folder /= "Ada's fleet"
    hub.folder.mkdir()
    hub.start(worker("kept", """command = ["sh", "-c", "echo No module named torch; exit 1"]"""))
    task = stalled(hub, "kept", "", "no_worker")
    assert "Parlor keeps starting its worker. To see why it stops: tail " in why(hub, task)
    tail = ["sh", "-c", hub.json("why", task)["command"]]
    until(lambda: b"No module named torch" in subprocess.run(tail, capture_output=True).stdout)


def test_capacity(hub):
    busy = stalled(hub, "narrow", GATE, "running")
    task = stalled(hub, "narrow", "", "capacity")
    assert why(hub, task, t=task) == (
        "narrow (T) waits for a free slot, of which narrow has 1. For more at once, raise "
        "`concurrency` under [agents.narrow]. To see what has the slots: "
        "parlor board --agent narrow --state running"
    )
    assert busy in follow_advice(hub, task).stdout


def test_thread_busy_behind_a_running_task(hub):
    busy = hub.send("critic", f"parlor progress Reading; {GATE}", thread="one")
    until(lambda: hub.task(busy).get("progress"), "progress")
    task = stalled(hub, "critic", "", "thread_busy", thread="one")
    assert why(hub, task, t=task, b=busy) == (
        "critic (T) waits in its thread behind critic (B), which has been running on the hub for "
        'TIME, and last said "Reading". Parlor sees nothing wrong. To follow it: parlor wait B'
    )
    hub.run("pause", busy)
    assert why(hub, task, b=busy).endswith(
        "It is paused, so no turn will follow this one. To let it go on: parlor resume B"
    )


def test_silent(hub):
    task = stalled(hub, "quiet", GATE, "silent")
    assert why(hub, task, t=task) == (
        "quiet (T) is alive, but has reported no progress for TIME. "
        "Its turn times out in TIME. To stop it now: parlor cancel T"
    )
    follow_advice(hub, task)
    hub.reach(task, "canceled")


def test_a_failure_is_followed_to_the_child_that_caused_it_and_on_to_the_retry(hub):
    script = call("critic", "[ -e open ] || { echo no ink >&2; exit 1; }; echo fine")
    # A child that ends before its parent waits for it is not what woke the parent.
    hub.run("pause", "--agent", "critic")
    editor = stalled(hub, "editor", script, "children")
    hub.run("resume", "--agent", "critic")
    hub.reach(editor, "failed")
    said = why(hub, editor, e=editor, c=child_of(hub, editor))
    assert said.startswith('editor (E) failed TIME ago ("the command exited with status 1')
    assert said.endswith(
        "after waiting for critic (C), which failed TIME ago: the command exited with status 1: "
        "no ink. `parlor show C` has the details. If you mend code or settings, run "
        "`parlor reload`. To run editor (E) again, keeping its saved steps and answers: "
        "parlor retry E"
    )
    hub.write("open", "")
    again = follow_advice(hub, editor).stdout.strip()
    hub.reach(again, "completed")
    assert why(hub, editor, e=editor, a=again) == (
        "editor (E) failed TIME ago, and was retried as editor (A), which completed TIME ago. "
        "To see its result: parlor wait A"
    )
    assert follow_advice(hub, editor).stdout.strip() == "fine"


def test_with_no_task_it_groups_by_cause_and_puts_what_needs_a_person_first(hub):
    stalled(hub, "critic", GATE, "running")
    asker = stalled(hub, "painter", "parlor hold easel\n" + ASK, "question")
    stalled(hub, "painter", ASK, "question")
    waiters = [stalled(hub, "critic", "parlor hold easel", "hold") for _ in range(4)]
    sleeper = stalled(hub, "editor", "parlor sleep nap 1h", "timer")
    for _ in range(3):
        hub.send("absent")

    asked = 'asked "Ink or oil?" TIME ago.'
    assert stalls(hub, a=asker, w=waiters[0], s=sleeper, q=question_of(hub, asker)) == [
        "no_worker 3 tasks for absent: each has no worker connected. parlor agents",
        f"question 2 tasks for painter; the oldest: painter (A) {asked} parlor inbox",
        "hold 4 tasks for critic; the oldest: critic (W) waits for the hold `easel`, held by "
        f"painter (A), which {asked} parlor answer Q ANSWER",
        "timer editor (S) sleeps for another TIME. parlor cancel S",
    ]
    assert [stall["count"] for stall in hub.json("why")] == [3, 2, 4, 1]


def test_the_command_for_a_group_of_paused_tasks_resumes_them(hub):
    tasks = [hub.send("absent") for _ in range(2)]
    hub.run("pause", *tasks)
    [stall] = hub.json("why")
    hub.run(*stall["command"].split()[1:])
    assert [(stall["reason"], stall["count"]) for stall in hub.json("why")] == [("no_worker", 2)]
