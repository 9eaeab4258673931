"""The commands that a script uses during its turn."""

import json

import httpx
import pytest
from harness import PATIENCE, until

AGENTS = """
[agents.shell]
kind = "command"
command = ["sh"]
calls = ["helper"]
doors = ["a2a"]
budget = { tokens = 100 }

[agents.helper]
kind = "command"
command = ["sh"]
"""


@pytest.fixture
def hub(hub):
    """Both agents run whatever script they are sent."""
    return hub.start(AGENTS)


def result(hub, task):
    return hub.reach(task, "completed").get("text", "").strip()


@pytest.mark.parametrize(
    "command",
    [
        "ask k q",
        "step k -- true",
        "progress p",
        "call k a t",
        "hold h",
        "sleep k 1s",
        "usage --cost 1",
    ],
)
@pytest.mark.usefixtures("on_sqlite")
def test_outside_a_turn_there_is_a_clear_error(hub, command):
    assert "only inside an agent's turn" in hub.run(*command.split(), status=2).stderr


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("sleep k 5", "such as"),
        ("usage", "--tokens"),
        ("usage --cost nan", "write an amount"),
        ("ask k q --schema {", "not JSON"),
        ("ask k q --approval --choice a", "cannot be used with"),
        ("step k", "<CMD>"),
    ],
)
@pytest.mark.usefixtures("on_sqlite")
def test_bad_usage_is_named(hub, command, words):
    assert words in hub.run(*command.split(), status=2).stderr


@pytest.mark.parametrize(
    ("options", "typed", "printed"),
    [
        ("", "two\nlines", "two\nlines"),
        ("--choice Ink --choice 'Oil paint'", "2", "Oil paint"),
        ("--approval", "N", "no"),
        ("""--schema '{"required": ["n"]}' """, '{ "n": 1 }', '{"n":1}'),
    ],
)
def test_ask_exits_with_3_and_then_prints_the_answer(hub, options, typed, printed):
    task = hub.send("shell", f"parlor ask k Which {options}; echo $? >> statuses")
    hub.reach(task, "question")
    hub.answer(task, typed)
    assert result(hub, task) == printed
    assert hub.lines("statuses") == ["3", "0"]


def test_a_question_for_an_operator_passes_a_stranger_by(hub):
    script = "parlor ask a Theirs; parlor ask b Ours --operator"
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": script}]}
    call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
    door = f"{hub.url}/agents/shell/"
    httpx.post(door, json=call, headers={"A2A-Version": "1.0"}, timeout=PATIENCE)
    until(lambda: len(hub.get("/questions")) == 2, "both questions")
    assert [asked["to"] == "operators" for asked in hub.json("inbox")] == [False, True]


def test_an_answer_brings_its_author_and_its_files(hub):
    task = hub.send("shell", "parlor ask k Which --json --out got")
    hub.reach(task, "question")
    hub.post("/answers", to=task, text="this", parts=[{"bytes": "aGk=", "name": "../a.txt"}])
    assert json.loads(result(hub, task))["by"]["kind"] == "person"
    assert hub.lines("got/a.txt") == ["hi"]


def test_an_expired_question_is_status_1(hub):
    task = hub.send("shell", "parlor ask late Which --timeout 50ms 2>&1; echo $?")
    assert result(hub, task) == "error: The question `late` expired with no answer.\n1"


@pytest.mark.parametrize("output", [r"\377\000a\r\n\n", "caf\\303\\251", ""])
def test_a_step_runs_once_and_replays_its_bytes(hub, output):
    script = f"""
        printf '{output}' > expected
        parlor step k -- sh -c 'echo ran >> runs; cat expected' > got || exit
        cmp expected got && echo same >> turns
        parlor sleep nap 1ms
    """
    result(hub, hub.send("shell", script))
    assert (hub.lines("runs"), hub.lines("turns")) == (["ran"], ["same", "same"])


def test_a_step_that_fails_is_not_saved(hub):
    script = """
        parlor step k -- sh -c 'echo partial; exit 9'; echo $?
        parlor step k -- no-such-program; echo $?
        echo piped | parlor step k -- cat
    """
    assert result(hub, hub.send("shell", script)).split() == ["partial", "9", "127", "piped"]


def test_a_step_killed_by_a_signal_is_tried_again_with_the_same_key(hub):
    hub.write("once", 'echo "$PARLOR_STEP_KEY" >> keys; [ -e died ] || { : > died; kill -9 $$; }')
    task = hub.send("shell", "parlor step pay -- sh once; s=$?; echo $s >> statuses; exit $s")
    result(hub, task)
    assert hub.lines("statuses") == ["75", "0"]
    assert hub.lines("keys") == [f"{task}:pay"] * 2


def test_progress_reaches_the_follower_once(hub):
    done = hub.run("send", "shell", "parlor progress '-- half way'; parlor sleep nap 1ms")
    assert done.stderr.count("shell: -- half way\n") == 1


def test_detached_children_run_side_by_side(hub):
    script = """
        child() { parlor call $1 helper "parlor ask k $1" --priority 4 $2; }
        child a --detach && child b --detach && child a && child b
    """
    task = hub.send("shell", script)
    hub.reach(task, "children")
    children = hub.get("/tasks", parent=task)["tasks"]
    assert [child["priority"] for child in children] == [4, 4]
    for child in children:
        hub.answer(child["id"], hub.reach(child["id"], "question")["questions"][0]["text"].upper())
    assert result(hub, task).split() == ["A", "B"]


def test_a_call_carries_files_and_saves_them_once(hub):
    (hub.folder / "in.bin").write_bytes(bytes(range(256)) * 400)
    script = """
        parlor call k helper 'cp "$PARLOR_IN"/* "$PARLOR_OUT"' --file in.bin --out back || exit
        parlor sleep nap 1ms
    """
    result(hub, hub.send("shell", script))
    saved = {path.name: path.read_bytes() for path in (hub.folder / "back").iterdir()}
    assert saved == {"in.bin": bytes(range(256)) * 400}


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("helper 'exit 9'", "(helper) failed"),
        ("helper 'parlor sleep k 1h' --timeout 50ms", "(helper) failed"),
        ("shell true", "calls"),
    ],
)
def test_a_call_that_does_not_complete_is_status_1(hub, call, words):
    said = result(hub, hub.send("shell", f"parlor call k {call} 2>&1; echo $?"))
    assert words in said
    assert said.endswith("\n1")


def test_a_refusal_becomes_the_cause_of_the_failure(hub):
    task = hub.send("shell", "parlor call k helper 'exit 9' || exit")
    assert "(helper) failed" in hub.reach(task, "failed")["error"]["message"]


def test_a_hold_makes_others_wait_until_it_is_released(hub):
    script = """
        [ -e released ] || { parlor hold docs && parlor ask a Release || exit; }
        : > released; parlor hold docs --release; parlor ask b End
    """
    holder = hub.send("shell", script)
    hub.reach(holder, "question")
    waiter = hub.send("shell", "parlor hold docs || exit; echo mine")
    hub.reach(waiter, "hold")
    hub.answer(holder, "yes")
    assert result(hub, waiter) == "mine"
    hub.reach(holder, "question")


def test_usage_counts_until_the_budget_is_spent(hub):
    script = "parlor usage --tokens 60 --cost 0.5 && parlor usage --tokens 60"
    task = hub.send("shell", script)
    assert hub.reach(task, "failed")["usage"] == {"tokens": 120, "cost": 0.5}
    assert "120 tokens, cost 0.5" in hub.run("show", task).stdout
