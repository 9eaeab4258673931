"""`parlor mcp --as`, through the official Python client."""

import contextlib
import re
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal
from fleet import agent_named
from harness import DEMO, PATIENCE, until
from mcp import Client, MCPError, StdioServerParameters

PAIR = f"""
[agents.alice]
kind = "worker"
calls = ["bob", "summarizer"]

[agents.bob]
kind = "worker"
description = "Reviews."
calls = ["alice"]
{DEMO}"""


class Terminal:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def _call(self, name, arguments, is_error):
        result = self.portal.call(self.client.call_tool, name, arguments)
        assert result.is_error == is_error, result.content[0].text
        return result.content[0].text

    def __call__(self, name, /, **arguments):
        return self._call(name, arguments, False)

    def refuses(self, name, /, **arguments):
        return self._call(name, arguments, True)

    def take(self):
        return self("take", seconds=PATIENCE)


@contextlib.contextmanager
def terminal(hub, agent, mode="auto", env=None):
    arguments = ["mcp", "--as", agent]
    server = StdioServerParameters(command=str(hub.binary), args=arguments, cwd=hub.folder, env=env)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, mode=mode)) as client,
    ):
        yield Terminal(portal, client)


def task_in(text):
    return re.search(r"Task (\w+), from", text)[1]


def question_in(text):
    return re.search(r"\(question (\w+)\)", text)[1]


def test_two_terminals_hand_a_task_back_and_forth(hub):
    hub.start(PAIR)
    with terminal(hub, "alice") as alice, terminal(hub, "bob", mode="legacy") as bob:
        root = task_in(alice("start", text="Fix the login."))
        alice("report", text="Drafted.")
        assert "now waits" in alice("hand_off", agent="bob", text="Review my draft.")
        assert hub.task(root)["reason"]["kind"] == "children"

        assert "from alice (agent):\nReview my draft." in bob.take()
        bob("ask", text="Which file?")
        asked = alice.take()
        assert task_in(asked) == root and "bob asks" in asked
        assert hub.get("/questions") == []
        assert "now waits" in alice("answer", question=question_in(asked), text="login.rs")

        assert "alice answered: login.rs" in bob.take()
        bob("hand_off", agent="alice", text="Add a test first.")
        assert "Add a test first." in alice.take()
        alice("finish", text="Test added.")

        hub.kill()
        hub.start()
        assert "ended as completed:\nTest added." in bob.take()
        bob("finish", text="Looks good.")
        back = alice.take()
        assert re.search("Fix the login.*You reported: Drafted.*Looks good", back, re.S)
        alice("finish", text="Fixed and reviewed.")
    assert hub.task(root)["text"] == "Fixed and reviewed."
    assert [task["state"] for task in hub.get(f"/tasks/{root}/tree")] == ["completed"] * 3


def test_two_terminals_contend_for_a_hold(hub):
    hub.start(PAIR)
    with terminal(hub, "alice") as alice, terminal(hub, "bob") as bob:
        first = task_in(alice("start", text="Rename the module."))
        second = task_in(bob("start", text="Add logging."))
        for name in ("hold", "release", "hold", "release", "hold"):
            alice(name, name="repo:src")
        bob("hold", name="repo:docs")
        assert "you do not have yet" in bob("hold", name="repo:src")
        assert hub.task(second)["reason"]["kind"] == "hold"
        assert "no task in hand" in bob.refuses("report", text="Editing anyway.")
        assert re.search(f"alice {first} .*repo:src", bob("board"))
        assert "cycle" in alice.refuses("hold", name="repo:docs")

        # A release in a later turn is not mistaken for the replay of an earlier one.
        alice("ask", text="Go on?")
        hub.run("answer", first, "yes")
        resumed = alice.take()
        assert "You have the hold `repo:src`." in resumed and "repo:docs" not in resumed
        assert "Did you mean `repo:src`?" in alice.refuses("release", name="repo:scr")
        alice("release", name="repo:src")

        assert "You have the hold `repo:src`." in bob.take()
        alice("hold", name="repo:src")
        bob("finish", text="Logged.")
        assert "You have the hold `repo:src`." in alice.take()


def test_a_question_is_passed_on_and_work_runs_side_by_side(hub):
    hub.start(PAIR)
    with terminal(hub, "alice") as alice:
        alice("start", text="Digest.")
        alice("hand_off", agent="summarizer", text="Herons wade.", wait=False)
        assert "Call `wait` first" in alice.refuses("finish", text="Too soon.")
        waited = alice("wait")
        asked = waited if "asks" in waited else alice.take()
        assert "Still open" in alice("answer", question="0" * len(question_in(asked)), text="x")
        alice("answer", question=question_in(asked))
        [question] = hub.get("/questions")
        hub.answer(question["id"], "short")
        assert "ended as completed:\nHerons wade." in alice.take()


def test_a_terminal_gets_work_only_when_it_asks_and_gives_it_back_when_it_closes(hub):
    hub.start(PAIR)
    with terminal(hub, "alice") as alice:
        assert alice("take", seconds=0) == "No task came in 2 seconds."
        until(lambda: not agent_named(hub, "alice")["workers"], "the hub to see the terminal go")
        first, second = hub.send("alice", "One."), hub.send("alice", "Two.")
        hub.reach(first, "no_worker")
        assert task_in(alice.take()) == task_in(alice.take()) == first
        assert "Finish it first" in alice.refuses("start", text="Mine.")
        alice("finish", text="Not for me.", outcome="rejected")
        assert hub.task(first)["state"] == "rejected" and hub.task(second)["turns"] == 0
        alice.take()
        alice("report", text="Half way.")
    hub.reach(second, "queued")
    assert hub.events(second, "crashed") == []
    with terminal(hub, "alice") as alice:
        assert "You reported: Half way." in alice.take()
        hub.kill()
        hub.start()
        alice("report", text="Still here.")
        hub.run("cancel", second)
        assert "is now canceled" in alice.refuses("finish", text="Done.")


def test_files_come_in_and_go_out(hub):
    hub.start(PAIR)
    hub.write("big.txt", "heron\n" * 10_000)
    task = hub.json("send", "alice", "Copy it.", "--file", "big.txt", "--detach")["id"]
    with terminal(hub, "alice") as alice:
        saved = Path(re.search(r"saved as (.*)]", alice.take())[1])
        assert saved.read_text() == "heron\n" * 10_000
        assert "no file gone.txt" in alice.refuses("finish", text="Here.", files=["gone.txt"])
        alice("finish", text="Here.", files=[str(saved)])
    until(lambda: not saved.exists(), "the terminal's files to go")
    hub.run("wait", task, "--out", "out")
    assert (hub.folder / "out/big.txt").read_text() == "heron\n" * 10_000


def test_mistakes_are_explained(hub):
    hub.configure(PAIR)
    with terminal(hub, "bob") as bob, terminal(hub, "alise") as stray:
        assert "parlor up" in bob.refuses("take")
        hub.start()
        assert "Did you mean `alice`?" in stray.refuses("take")
        bob("start", text="Anything.")
        assert "`text`" in bob.refuses("ask")
        assert "`txt`" in bob.refuses("report", txt="x")
        assert "to `calls`" in bob.refuses("hand_off", agent="summarizer", text="x")
        assert "hand-off" in bob.refuses("wait")
        with pytest.raises(MCPError, match="hand_off"):
            bob("handoff")
        bob("finish", text="The refused hand-off does not stand in the way.")


def test_a_key_limits_a_terminal_to_its_own_agent(hub):
    hub.start(PAIR)
    key = hub.run("key", "create", "desk", "--worker", "alice").stdout.strip()
    env = {"PARLOR_URL": hub.url, "PARLOR_TOKEN": key}
    with terminal(hub, "alice", env=env) as alice, terminal(hub, "bob", env=env) as bob:
        offered = {tool.name for tool in alice.portal.call(alice.client.list_tools).tools}
        assert "take" in offered and not offered & {"start", "board"}
        assert "needs an operator's key" in alice.refuses("start", text="Mine.")
        task = hub.send("alice", "Yours.")
        assert task_in(alice.take()) == task
        alice("finish", text="Done.")
        assert "needs an operator's key" in alice.refuses("board")
        bob.refuses("take")
    assert hub.task(task)["text"] == "Done."
