"""Who did what, through which door."""

import signal

import httpx
from harness import DEMO, until
from shell_agents import start_script

SECRET = "Nobody else may read this sentence."


def lines(hub, *args):
    """Oldest first."""
    return [
        (line["actor"]["name"], line["actor"].get("via"), line["action"])
        for line in reversed(hub.json("audit", *args))
    ]


def test_it_tells_who_did_what_through_which_door_and_holds_no_content(hub):
    hub.start(DEMO)
    url = f"{hub.url}/agents/summarizer/nlip"
    httpx.post(url, json={"format": "text", "subformat": "english", "content": SECRET}, timeout=60)
    (task,) = [task["id"] for task in hub.json("board")]
    hub.reach(task, "question")
    hub.run("pause", task)
    hub.run("pause", task)
    hub.answer(task, SECRET)
    hub.run("cancel", task)
    hub.run("cancel", task)
    retry = hub.post(f"/tasks/{task}/retry")["id"]
    hub.run("pause", "--agent", "summarizer")
    hub.kill()
    hub.start()

    owner = hub.json("audit", "--limit", 1)[0]["actor"]["name"]
    done = ["paused", "answered", "canceled", "retried"]
    of_task = [("anonymous", "nlip", "started")] + [(owner, "api", action) for action in done]
    assert lines(hub) == [*of_task, (owner, "api", "agent_paused")]
    assert lines(hub, "--task", task[:8]) == of_task
    assert lines(hub, "--task", retry) == of_task[-1:]
    assert lines(hub, "--actor", "anonymous") == of_task[:1]
    assert lines(hub, "--action", "paused,canceled") == [of_task[1], of_task[3]]
    assert lines(hub, "--since", "2999-01-01") == []
    shown = hub.run("audit").stdout
    assert shown.splitlines()[-1].split()[1:6] == [
        "anonymous",
        "nlip",
        "started",
        "summarizer",
        task,
    ]
    assert "Nobody" not in shown + hub.run("audit", "--json").stdout


def test_approvals_and_reloads_are_named_as_such(hub):
    start_script(hub, 'parlor ask go "Deploy?" --approval')
    for answer in ("y", "no"):
        task = hub.send("script")
        hub.reach(task, "question")
        hub.answer(task, answer)
    hub.configure(DEMO)
    hub.run("reload")
    assert "Added [agents.summarizer]" in hub.json("audit")[0]["subject"]
    hub.process.send_signal(signal.SIGHUP)
    until(lambda: lines(hub)[-1] == ("parlor", None, "reloaded"))
    actions = [action for _, _, action in lines(hub)]
    assert actions == ["started", "approved", "started", "denied", "reloaded", "reloaded"]


def test_pages_skip_nothing_and_a_repeat_is_not_a_second_deed(hub):
    hub.start('[agents.idle]\nkind = "worker"')
    tasks = {hub.send("idle", key=str(number // 2)) for number in range(14)}
    seen, page = [], hub.get("/audit", limit=3)
    while True:
        seen += [entry["task"] for entry in page["entries"]]
        if "next" not in page:
            break
        page = hub.get("/audit", limit=3, cursor=page["next"])
    assert sorted(seen) == sorted(tasks) and len(tasks) == 7
    assert hub.http.get("/audit", params={"cursor": "../x"}).status_code == 400


def test_old_lines_go_only_when_asked(hub):
    hub.start('[agents.idle]\nkind = "worker"')
    task = hub.send("idle")
    assert lines(hub)
    hub.configure('[agents.idle]\nkind = "worker"', 'audit_retention = "1s"')
    hub.run("reload")
    until(lambda: not hub.get("/audit")["entries"], "the trail to empty")
    assert hub.task(task)["state"] == "queued"
