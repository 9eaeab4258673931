"""Killing and stopping the hub loses nothing, repeats nothing and leaves no process behind."""

import itertools
import os
import random
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from harness import DEMO, PATIENCE, is_alive, until
from shell_agents import FAMILY, NOTE_OVERLAPS, await_death, family, files_of, start_script

DOCUMENT = "Rivers carve valleys. Valleys shelter towns. Towns need rivers. Boats use rivers."
DEMO_STEPS = ["read", "themes", "pick", "write"]


def steps(hub, task):
    return [event["key"] for event in hub.events(task, "step")]


def restart(hub):
    hub.kill()
    hub.start()


def test_the_demo_survives_a_kill_before_during_and_after_its_question(hub):
    config = DEMO + 'attempts = 1\npace = "{}"\n'
    hub.start(config.format("1h"))
    task = hub.send("summarizer", DOCUMENT)
    hub.reach(task, "running")
    hub.kill()

    hub.start(config.format("0s"))
    asked = hub.reach(task, "question")
    hub.kill()

    hub.start(config.format("1h"))
    assert hub.task(task) == asked
    hub.answer(task, "short")
    hub.reach(task, "running")
    hub.kill()

    hub.start(config.format("0s"))
    assert '"short"' in hub.reach(task, "completed")["message"]
    assert steps(hub, task) == DEMO_STEPS
    kinds = Counter(event["kind"] for event in hub.events(task))
    assert [kinds[kind] for kind in ("interrupted", "crashed", "asked", "progress")] == [2, 0, 1, 4]


def test_a_script_survives_a_kill_mid_work_and_while_its_question_waits(hub):
    script = """
    parlor step first -- sh -c 'echo first >> runs; echo draft > "$PARLOR_OUT/draft.txt"' || exit
    parlor step second -- sh -c 'echo second >> runs; [ -e go ] || sleep 600' || exit
    length=$(parlor ask length "Short or long?") || exit
    printf '%s %s' "$length" "$(cat "$PARLOR_OUT/draft.txt")"
    """
    task = start_script(hub, script, "attempts = 1").send("script")
    until(lambda: "second" in hub.lines("runs"))
    hub.kill()
    hub.write("go", "")
    hub.start()
    asked = hub.reach(task, "question")
    restart(hub)
    assert hub.task(task) == asked

    hub.answer(task, "short")
    done = hub.reach(task, "completed")
    assert (done["text"], files_of(hub, done)) == ("short draft", {"draft.txt": b"draft\n"})
    assert hub.lines("runs") == ["first", "second", "second"]
    assert not hub.events(task, "crashed")


def kill_with_supervisor(hub):
    # Frozen first, so that neither can react to the other's death.
    hub.process.send_signal(signal.SIGSTOP)
    os.kill(int(hub.lines("supervisor")[0]), signal.SIGKILL)
    hub.kill()


ONCE_WITH_FAMILY = f"if [ -e pids ]; then {NOTE_OVERLAPS} exit 0; fi\n{FAMILY}\nwait"


@pytest.mark.parametrize("kill", [lambda hub: hub.kill(), kill_with_supervisor])
@pytest.mark.parametrize("kind", ["command", "worker"])
def test_every_descendant_dies_with_the_hub(hub, kind, kill):
    start_script(hub, ONCE_WITH_FAMILY, kind=kind).send("script")
    pids = family(hub)
    kill(hub)
    await_death(pids)


@pytest.mark.parametrize("kill", [lambda hub: hub.kill(), kill_with_supervisor])
def test_no_old_process_overlaps_the_turn_after_a_restart(hub, kill):
    task = start_script(hub, ONCE_WITH_FAMILY, "attempts = 1").send("script")
    family(hub)
    kill(hub)
    hub.start()
    assert hub.reach(task, "completed")["turns"] == 2
    assert hub.lines("overlaps") == []


def test_killing_only_the_supervisor_ends_its_processes_and_retries(hub):
    task = start_script(hub, ONCE_WITH_FAMILY).send("script")
    family(hub)
    os.kill(int(hub.lines("supervisor")[0]), signal.SIGKILL)
    hub.reach(task, "completed")
    assert [event["error"]["code"] for event in hub.events(task, "crashed")] == ["signal_9"]
    assert hub.lines("overlaps") == []


def readiness(hub):
    return hub.http.get(f"{hub.url}/readyz").status_code


@pytest.mark.parametrize("request_to_stop", [signal.SIGTERM, signal.SIGINT])
def test_draining_finishes_running_turns_and_starts_no_more(hub, request_to_stop):
    script = "cat >> runs; echo >> runs; until [ -e go ]; do sleep 0.05; done; printf finished"
    start_script(hub, script, server='drain = "1h"', start_new_session=True)
    running = hub.send("script", "running")
    until(lambda: hub.lines("runs"))
    # To the whole group, as a terminal sends Ctrl-C.
    os.killpg(hub.process.pid, request_to_stop)
    until(lambda: readiness(hub) == 503)
    late = hub.send("script", "late")
    hub.write("go", "")
    assert hub.process.wait(PATIENCE) == 0
    assert hub.lines("runs") == ["running"]
    assert not (hub.folder / ".parlor/hub.json").exists()

    hub.start()
    for task in (running, late):
        done = hub.reach(task, "completed")
        assert (done["text"], done["turns"]) == ("finished", 1)


@pytest.mark.parametrize("drain", ["0s", "1h"])
def test_a_turn_that_outlasts_the_drain_or_a_second_signal_is_given_back(hub, drain):
    start_script(hub, ONCE_WITH_FAMILY, "attempts = 1", server=f'drain = "{drain}"')
    task, pids = hub.send("script"), family(hub)
    hub.process.terminate()
    until(lambda: "Stopping" in hub.log())
    assert hub.stop() == 0
    assert not any(map(is_alive, pids))
    hub.start()
    assert hub.reach(task, "completed")["turns"] == 2
    assert not hub.events(task, "crashed")


def test_the_hub_stops_although_a_stream_is_open(hub):
    task = hub.start(DEMO).send("summarizer", DOCUMENT)
    with hub.http.stream("GET", f"/tasks/{task}/stream") as stream:
        assert hub.stop() == 0
        assert "event: task" not in stream.read().decode()


def test_timers_survive_a_kill(hub):
    start_script(hub, "parlor sleep nap 1s || exit; printf woke")
    task = hub.send("script")
    until(lambda: hub.events(task, "sleeping"))
    restart(hub)
    assert hub.reach(task, "completed")["text"] == "woke"
    assert len(hub.events(task, "sleeping")) == 1


# `saved` is written only once the hub has acknowledged the step.
LEDGER_SCRIPT = """
parlor step work -- sh -c 'echo "$PARLOR_TASK ran" >> ledger' || exit
echo "$PARLOR_TASK saved" >> ledger
parlor ask length "Short or long?"
"""


class Ledger:
    """Callers that note all that the hub acknowledges, and repeat whatever it does not."""

    def __init__(self, hub):
        self.http = httpx.Client(base_url=hub.http.base_url, headers=hub.http.headers, timeout=None)
        self.answers, self.events = {}, {}
        self.acknowledged = threading.Semaphore(0)
        self.closing, self.abandoned = threading.Event(), threading.Event()

    def insist(self, method, path, **options):
        def attempt():
            assert not self.abandoned.is_set()
            try:
                return [self.http.request(method, path, **options)]
            except httpx.TransportError:
                return None

        [response] = until(attempt, "the hub to come back")
        assert response.is_success, response.text
        self.acknowledged.release()
        return response.json()

    def call(self, caller, agent):
        for number in itertools.takewhile(lambda _: not self.closing.is_set(), itertools.count()):
            key = f"{caller}-{number}"
            request = {"agent": agent, "text": DOCUMENT, "key": key}
            task = self.insist("POST", "/tasks", json=request)["id"]
            until(lambda task=task: self.has_asked(task), "the question")
            self.insist("POST", "/answers", json={"to": task, "text": key, "key": key})
            self.answers[task] = key

    def has_asked(self, task):
        seen = self.events.setdefault(task, [])
        seen += self.insist("GET", f"/tasks/{task}/events", params={"after": len(seen)})
        return any(event["kind"] == "asked" for event in seen)


def test_nothing_acknowledged_is_lost_wherever_the_kill_lands(hub):
    rng = random.Random(int(os.environ.get("KILL_SEED", 7)))
    start_script(hub, LEDGER_SCRIPT, f"attempts = 1\n{DEMO}attempts = 1")
    ledger, agents = Ledger(hub), ["summarizer"] * 4 + ["script"] * 2
    with ledger.http, ThreadPoolExecutor(len(agents)) as pool:
        callers = [pool.submit(ledger.call, *caller) for caller in enumerate(agents)]
        try:
            for _ in range(int(os.environ.get("KILLS", 20))):
                while ledger.acknowledged.acquire(blocking=False):
                    pass
                for _ in range(rng.randrange(60)):
                    assert ledger.acknowledged.acquire(timeout=PATIENCE)
                restart(hub)
            ledger.closing.set()
            for caller in callers:
                caller.result()
        finally:
            ledger.abandoned.set()

    board = hub.json("board")
    assert sorted(task["id"] for task in board) == sorted(ledger.answers)
    work, kinds = hub.lines("ledger"), Counter()
    for task, answer in ledger.answers.items():
        done, events = hub.reach(task, "completed"), hub.events(task)
        assert events[: len(ledger.events[task])] == ledger.events[task]
        assert [event["seq"] for event in events] == list(range(1, done["seq"] + 1))
        assert [asked["answer"]["text"] for asked in hub.get(f"/tasks/{task}/questions")] == [
            answer
        ]
        kinds.update(event["kind"] for event in events)
        if done["agent"] == "script":
            assert (steps(hub, task), done["text"].strip()) == (["work"], answer)
            assert f"{task} ran" not in work[work.index(f"{task} saved") :]
        else:
            assert steps(hub, task) == DEMO_STEPS
            assert f'"{answer}"' in done["message"]
    assert kinds["interrupted"] and not kinds["crashed"]
    assert kinds["ended"] == len(board)
