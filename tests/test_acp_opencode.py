"""The real OpenCode on the board. It takes seconds to start, so each test follows a long story."""

import base64
import json
import re
import threading

import pytest
from acp_helpers import git, repository
from harness import DEMO, PATIENCE, until
from opencode import PROGRAM, opencode  # noqa: F401
from scripted_model import calls, error, say, tool

pytestmark = pytest.mark.usefixtures("on_sqlite")

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR42mNgAAAAAgAB5Sfe/AAAAABJRU5ErkJggg=="
)


def test_a_task_goes_through_a_question_an_approval_and_two_crashes(hub, opencode):  # noqa: F811
    repo = repository(hub.folder / "repo")
    gate = threading.Event()

    def count():
        return calls(tool("bash", command="echo ran >> count.txt", description="Counts"))

    def succeeded():
        ended = [event["work"] for event in hub.events(task, "work")]
        return [work["name"] for work in ended if not work.get("failed")]

    opencode.replies += [
        calls(tool("parlor_hold", name="repo:src"), text="First, the hold."),
        calls(tool("parlor_ask", text="Tabs or spaces?", choices=["tabs", "spaces"])),
    ]
    permission = {"bash": "ask", "parlor_*": "ask"}
    hub.start(opencode.table("coder", 'cwd = "repo"\nworktree = true', permission=permission))
    notes = base64.b64encode(b"the secret word is heron").decode()
    files = [{"bytes": notes, "name": "my notes.txt"}, {"bytes": PIXEL, "media_type": "image/png"}]
    task = hub.send("coder", "Count once.", parts=files)

    [question] = hub.reach(task, "question")["questions"]
    assert (question["text"], question["choices"]) == ("Tabs or spaces?", ["tabs", "spaces"])
    assert hub.task(task)["holds"] == ["repo:src"]
    opening = json.dumps(opencode.requests[0].messages)
    assert "Count once." in opening and "heron" in opening and "data:image/png" in opening

    opencode.replies[:] = [count()]
    hub.answer(task, "tabs")
    [approval] = hub.reach(task, "question")["questions"]
    assert approval["approval"] and "echo ran >> count.txt" in approval["text"]
    assert "answered: tabs" in opencode.requests[-1].said("user")[-1]

    hub.kill()
    opencode.replies[:] = [count(), say("Never heard.", gate=gate), say("Counted once.")]
    hub.start().run("answer", task, "yes")
    until(lambda: len(opencode.replies) == 1, "the model to be asked after the call")
    until(lambda: "bash" in succeeded(), "the call to be recorded")
    hub.kill()
    gate.set()
    done = hub.start().reach(task, "completed")

    assert done["text"] == "Counted once."
    last = opencode.requests[-1]
    assert sum("Task " + task in text for text in last.said("user")) == 1
    assert "You have the hold `repo:src`." in last.results
    branch = re.search(r"parlor/\w+", done["message"])[0]
    assert git(repo, "show", f"{branch}:count.txt") == "ran"
    assert git(repo, "status", "--porcelain") == ""
    until(lambda: len(git(repo, "worktree", "list").splitlines()) == 1, "the worktree to go")

    assert [event["text"] for event in hub.events(task, "progress")] == ["First, the hold."]
    assert succeeded() == ["parlor_hold", "parlor_ask", "bash"]
    assert done["usage"]["tokens"] > 0 and done["usage"]["cost"] > 0


def test_the_error_of_its_model_is_named(hub, opencode):  # noqa: F811
    opencode.replies.append(error(400, "that model is retired"))
    hub.start(opencode.table("coder", "attempts = 1"))
    failed = hub.reach(hub.send("coder", "Hello."), "failed")
    assert "that model is retired" in failed["error"]["message"]


def test_it_joins_the_board_from_a_terminal(hub, opencode):  # noqa: F811
    hub.start(f'[agents.alice]\nkind = "worker"\n{DEMO}')
    task = hub.send("alice", "Name a bird.")
    opencode.replies += [
        calls(tool("parlor_take")),
        calls(tool("parlor_finish", text="A heron.")),
        say("Done."),
    ]
    server = {"type": "local", "command": [str(hub.binary), "mcp", "--as", "alice"]}
    env = opencode.env(mcp={"parlor": server}) | {"PWD": str(hub.folder)}
    terminal = hub.spawn(PROGRAM, "run", "Take a task.", env=env, log="opencode.log")
    assert terminal.wait(PATIENCE * 2) == 0, hub.lines("opencode.log")
    assert "Name a bird." in opencode.requests[1].results[0]
    assert hub.task(task)["text"] == "A heron."
