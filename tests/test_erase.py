"""Erasing on request, and retention."""

import httpx
import kept_fleet
from harness import until
from kept_fleet import asking, blob_of, finish, report, stored
from shell_agents import await_death, files_of, start_script
from test_migrate import feed


def exists(hub, path):
    status = hub.http.get(path).status_code
    assert status in (200, 404)
    return status == 200


def by_a2a(hub, text, context, key=None):
    message = {"messageId": text, "role": "ROLE_USER", "contextId": context}
    params = {
        "message": message | {"parts": [{"text": text}]},
        "configuration": {"returnImmediately": True},
    }
    headers = {"A2A-Version": "1.0"} | ({"Authorization": f"Bearer {key}"} if key else {})
    call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": params}
    reply = httpx.post(f"{hub.url}/agents/lead/", json=call, headers=headers, timeout=60)
    return reply.json()["result"]["task"]["id"]


def test_an_erased_thread_leaves_no_trace_but_its_audit_lines(hub):
    kept_fleet.start(hub)
    kept = finish(hub, hub.send("lead", "Harmless"))
    send = {"agent": "lead", "text": "Zyzzyva", "thread": "private", "key": "k"}
    first = finish(hub, hub.send(**send), "Quokka")
    live = asking(hub, hub.send("lead", "Zyzzyva again", thread="private"))
    child = hub.get(f"/tasks/{live}/tree")[-1]
    assert b"Zyzzyva" in stored(hub) and b"Quokka" in stored(hub)

    assert "root of its tree" in hub.run("erase", "--thread", child["thread"], status=1).stderr
    assert "no thread" in hub.run("erase", "--thread", "nothing", status=1).stderr
    hub.run("erase", status=2)
    said = hub.run("erase", "--thread", "private", "--dry-run").stdout
    assert said == "Would erase 1 thread with 4 tasks (1 still at work).\n"
    erased = hub.json("erase", "--thread", first["thread"][:8])
    assert erased == {"threads": 1, "tasks": 4, "canceled": 1, "files": 1}

    assert len(hub.json("board")) == 2 and hub.json("inbox") == []
    assert not exists(hub, f"/tasks/{child['id']}")
    assert not exists(hub, f"/blobs/{blob_of('Zyzzyva')}")
    left = stored(hub)
    assert b"zyzzyva" not in left.lower() and b"Quokka" not in left and b"Harmless" in left
    assert files_of(hub, kept) == {"report.bin": report("Harmless")}
    actions = [line["action"] for line in hub.json("audit", "--task", first["id"])]
    assert actions == ["answered", "started"]
    assert hub.json("audit", "--action", "thread_erased")[0]["subject"] == first["thread"]
    again = finish(hub, hub.send(**send))
    assert again["id"] != first["id"] and files_of(hub, again) == {"report.bin": report("Zyzzyva")}


def test_erasing_a_caller_spares_other_callers_and_the_files_that_they_share(hub):
    kept_fleet.start(hub)
    own = finish(hub, by_a2a(hub, "Shared", "same", hub.token))
    for text, context in (("Shared", "same"), ("Zyzzyva", "other")):
        finish(hub, by_a2a(hub, text, context))
    nlip = {"format": "text", "subformat": "english", "content": "Quokka"}
    httpx.post(f"{hub.url}/agents/lead/nlip", json=nlip, timeout=60).raise_for_status()

    assert "names 2 threads" in hub.run("erase", "--thread", "same", status=1).stderr
    assert hub.json("erase", "--thread", "same", "--caller", "anonymous", "--dry-run")["tasks"] == 2
    erased = hub.json("erase", "--caller", "anonymous")
    assert erased == {"threads": 3, "tasks": 6, "canceled": 1, "files": 1}
    assert files_of(hub, own) == {"report.bin": report("Shared")}
    assert not any(word in stored(hub) for word in (b"Zyzzyva", b"Quokka", b"caller-"))
    assert "no threads" in hub.run("erase", "--caller", "anonymous").stdout


def test_what_an_erased_task_was_tied_to_carries_on(hub):
    kept_fleet.start(hub)
    first = asking(hub, hub.send("lead", "first"))
    erased, kept = (hub.send("aide", "next", after=[first]) for _ in range(2))
    hub.run("erase", "--thread", hub.task(erased)["thread"])
    finish(hub, first)
    hub.reach(kept, "question")
    assert "ERROR" not in hub.log()


def test_a_watcher_misses_nothing_when_the_newest_events_are_erased(hub):
    kept_fleet.start(hub)
    hub.send("idle", thread="gone")
    ((cursor, _),) = feed(hub, 1)
    hub.run("erase", "--thread", "gone")
    task = hub.send("idle")
    assert feed(hub, 1, cursor)[0][1]["task"] == task


def test_erasing_stops_a_turn_on_another_node_whose_cache_then_does_no_harm(cluster):
    runs = cluster.add("")
    start_script(runs, '[ "$(cat)" = quick ] && exit; echo $$ >> pids; exec sleep 600')
    erases = cluster.add('[agents.script]\nkind = "worker"').start()
    runs.reach(runs.send("script", "quick", thread="t"), "completed")
    task = runs.send("script", "slow", thread="t")
    pids = until(lambda: runs.lines("pids"))

    assert erases.json("erase", "--thread", "t")["tasks"] == 2
    await_death(pids)
    assert runs.http.post(f"/tasks/{task}/cancel").status_code == 404
    runs.reach(runs.send("script", "quick", thread="t"), "completed")
    assert len(erases.json("board")) == 1
    erases.run("erase", "--thread", "t")
    assert b"thread/" not in stored(erases)


def test_retention_deletes_finished_trees_that_nothing_needs(hub):
    kept_fleet.start(hub)
    old = finish(hub, hub.send("lead", "Zyzzyva", thread="long", key="k"))
    live = asking(hub, hub.send("lead", "live", thread="long"))
    needed = finish(hub, hub.send("lead", "needed"))["id"]
    waiter = hub.send("idle", after=[needed])
    retried = hub.send("idle")
    hub.run("cancel", retried)
    retry = hub.post(f"/tasks/{retried}/retry")["id"]
    last = hub.send("idle")
    hub.run("cancel", last)

    kept_fleet.prepare(hub, 'retention = "1s"')
    hub.run("reload")
    until(lambda: not exists(hub, f"/tasks/{last}"))
    until(lambda: not exists(hub, f"/blobs/{blob_of('Zyzzyva')}"))
    assert not exists(hub, f"/tasks/{old['id']}")
    assert all(exists(hub, f"/tasks/{task}") for task in (live, needed, retried))
    assert exists(hub, f"/blobs/{blob_of('needed')}")
    repeat = hub.run("send", "lead", "Zyzzyva", "--thread", "long", "--key", "k", status=1)
    assert "has since been deleted" in repeat.stderr

    hub.answer(live, "yes")
    hub.run("cancel", waiter, retry)
    until(lambda: hub.get("/tasks")["tasks"] == [], "the board to empty")
    assert len(hub.json("audit", "--action", "started")) == 6


def test_a_schedule_outlives_its_last_task(hub):
    schedule = '[schedules.often]\nagent = "script"\ncron = "*/3 * * * * *"'
    start_script(hub, "echo ran >> runs", schedule, 'retention = "1s"')
    until(lambda: hub.lines("runs"))
    until(lambda: not hub.get("/tasks")["tasks"])
    runs = len(hub.lines("runs"))
    until(lambda: len(hub.lines("runs")) > runs)
    assert hub.json("audit")[0]["actor"] == {"kind": "schedule", "name": "often"}
