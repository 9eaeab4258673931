"""Tasks that start by the calendar."""

import json
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from fleet import agent_named, result, shell, tasks, worker
from harness import until

EVERY_SECOND = "* * * * * *"


def schedule(cron, text="", *settings):
    keys = ['agent = "main"', f'cron = "{cron}"', f"text = {json.dumps(text)}", *settings]
    return "\n".join(["[schedules.tick]", *keys, ""])


def standing(hub):
    [only] = agent_named(hub, "main")["schedules"]
    return only


def next_run(hub):
    return moment(until(lambda: standing(hub).get("next_at"), "the next run to be worked out"))


def moment(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def now():
    return datetime.now(timezone.utc)


def test_a_run_is_a_task_whose_questions_go_to_operators(hub):
    hub.start(shell("main") + schedule(EVERY_SECOND, "parlor ask k Ready?"))
    [question] = until(lambda: hub.get("/questions"), "the first run to ask")
    assert question["to"] == "operators"
    assert hub.task(question["task"])["caller"] == {"kind": "schedule", "name": "tick"}
    hub.answer(question["id"], "quite")
    assert result(hub, question["task"]) == "quite"


def test_runs_are_skipped_while_the_last_is_live_and_why_says_so(hub):
    hub.start(worker("main") + schedule(EVERY_SECOND))
    until(lambda: standing(hub).get("skipped"), "a skipped run")
    [first] = (task["id"] for task in tasks(hub))
    stall = hub.json("why")[0]
    assert (stall["reason"], stall["command"]) == ("schedule", f"parlor why {first[:8]}")
    assert stall["text"] == (
        f"[schedules.tick] skipped its latest run. The run before it, task {first[:8]}, "
        "had not ended."
    )
    hub.run("cancel", first)
    until(lambda: len(tasks(hub)) == 2, "the next run")


def test_with_overlap_each_time_gives_one_run(hub):
    hub.start(worker("main") + schedule(EVERY_SECOND, "", "overlap = true"))
    until(lambda: len(tasks(hub)) >= 3, "three runs")
    seconds = [task["created_at"][:19] for task in tasks(hub)]
    assert len(set(seconds)) == len(seconds)


def test_downtime_is_made_up_for_by_one_run(hub):
    hub.start(worker("main"))
    # Three times in a row, and then none for a day. They begin late enough to stop the hub first.
    first = now().replace(microsecond=0) + timedelta(seconds=6)
    first += timedelta(seconds=3 if first.second > 57 else 0)
    cron = f"{first.second}-{first.second + 2} {first.minute} {first.hour} * * *"
    hub.configure(worker("main") + schedule(cron, "", "overlap = true"))
    hub.post("/reload")
    assert next_run(hub) == first
    hub.kill()
    until(lambda: now() > first + timedelta(seconds=3), "all three times to pass")

    for _ in range(2):
        hub.start()
        until(lambda: next_run(hub) == first + timedelta(days=1), "the catch-up")
        assert len(tasks(hub)) == 1
        hub.kill()


def test_a_new_schedule_waits_for_its_time_in_its_zone_and_follows_reloads(hub):
    hub.start(worker("main") + schedule("30 9 29 2 *", "", 'zone = "Asia/Kathmandu"'))
    local = next_run(hub).astimezone(ZoneInfo("Asia/Kathmandu"))
    assert (local.month, local.day, local.hour, local.minute) == (2, 29, 9, 30)
    assert "30 9 29 2 * (Asia/Kathmandu)" in hub.run("agents").stdout
    assert tasks(hub) == []

    hub.configure(worker("main") + schedule(EVERY_SECOND))
    assert hub.json("reload")["changes"] == ["Changed [schedules.tick]."]
    [task] = until(lambda: tasks(hub), "a run")
    hub.configure(worker("main"))
    hub.run("reload")
    assert [stall["task"] for stall in hub.json("why")] == [task["id"]]


def test_a_run_past_a_daily_cap_is_skipped_with_the_reason(hub):
    hub.start(worker("main", "daily = { tasks = 0 }") + schedule(EVERY_SECOND))
    [stall] = until(lambda: hub.json("why"), "a skipped run")
    assert "Raise `daily.tasks` under [agents.main]." in stall["text"]


@pytest.mark.parametrize(
    "table, words",
    [
        (schedule("every day"), "is not a cron line"),
        (schedule("0 0 31 2 *"), "never comes round"),
        (schedule("0 9 * * *", "", 'zone = "Paris"'), "`Paris` is not a time zone"),
        (schedule("0 9 * * *").replace('"main"', '"mian"'), "`main`"),
    ],
)
@pytest.mark.usefixtures("on_sqlite")
def test_a_bad_schedule_is_refused_with_the_reason(hub, table, words):
    hub.configure(worker("main") + table)
    assert words in hub.run("check", status=2).stderr
