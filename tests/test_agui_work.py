"""What `show_work` lets a caller see, and what it never does."""

import json

import pytest
from acp_helpers import PEER
from agui import Chat, node, resolved  # noqa: F401
from fleet import ASK, call, shell
from harness import until

DOOR = 'doors = ["ag-ui"]'
SHOWN = "show_work = true"
LEAF = f"parlor progress Mixing; echo log-secret >&2; {ASK}"
MIDDLE = f"parlor progress Planning\n{call('leaf', LEAF)}"


def tree(root, middle):
    return (
        shell("root", DOOR, 'calls = ["middle", "leaf"]', root)
        + shell("middle", 'calls = ["leaf"]', middle)
        + shell("leaf")
    )


def subagents(run):
    names = {event["subagentRunId"]: event["name"] for event in run.of("SUBAGENT_STARTED")}
    ends = run.of("SUBAGENT_FINISHED") + run.of("SUBAGENT_ERROR")
    return {names[end["subagentRunId"]]: end.get("code") or end["outcome"]["type"] for end in ends}


@pytest.mark.parametrize(
    ("root", "middle", "seen"),
    [("", SHOWN, []), (SHOWN, "", ["middle"]), (SHOWN, SHOWN, ["middle", "leaf"])],
    ids=["hidden", "one level", "both levels"],
)
def test_children_are_subagents_as_far_as_each_agent_shows_its_work(hub, node, root, middle, seen):  # noqa: F811
    hub.start(tree(root, middle))
    page = Chat(node, hub, "root")
    asking = page.run(call("middle", MIDDLE))
    assert subagents(asking) == dict.fromkeys(seen, "suspended")
    progress = [each["text"] for each in asking.activities("progress")]
    assert progress == ["Planning", "Mixing"][: len(seen)]
    started = asking.of("SUBAGENT_STARTED")
    parents = [None, *(event["subagentRunId"] for event in started)]
    assert [event.get("parentSubagentRunId") for event in started] == parents[:-1]

    done = page.run(resume=[resolved(asking.interrupts[0], "oil")])
    assert (done.outcome, subagents(done)) == ("success", dict.fromkeys(seen, "success"))
    texts = [each for each in done.messages if each["role"] == "assistant"][1:]
    assert [each["content"].strip() for each in texts] == ["oil"] * (len(seen) + 1)
    assert "subagentRunId" not in texts[-1]
    assert "secret" not in json.dumps(asking.events + done.events)
    assert [event["type"] for event in page.run().events] == ["RUN_STARTED", "RUN_FINISHED"]


def test_children_that_fail_or_are_left_behind(hub, node):  # noqa: F811
    hub.start(tree(SHOWN, ""))
    script = call("middle", "parlor sleep nap 1h", "--detach", key="left")
    run = Chat(node, hub, "root").run(script + call("leaf", "echo fault-secret >&2; exit 9"))
    assert (run.outcome, subagents(run)) == ("failed", {"leaf": "failed", "middle": "canceled"})
    assert "secret" not in json.dumps(run.events)


def test_more_children_than_are_followed_at_once(hub, node):  # noqa: F811
    budget = "budget = { tasks = 400 }"
    absent = '[agents.absent]\nkind = "worker"\n'
    hub.start(shell("root", DOOR, SHOWN, 'calls = ["absent"]', budget) + absent)
    start = {"op": "start", "key": "KEY", "agent": "absent", "parts": []}
    program = f"""
import json, os, urllib.request as web
headers = {{"Authorization": "Bearer " + os.environ["PARLOR_TOKEN"]}}
for key in range(300):
    body = json.dumps({{"report": {start} | {{"key": str(key)}}}}).encode()
    web.urlopen(web.Request(os.environ["PARLOR_URL"] + "/api/v1/turn/reports", body, headers))
"""
    hub.write("fan.py", program)
    run = Chat(node, hub, "root").run("python3 fan.py")
    assert run.outcome == "success"
    assert len(run.of("SUBAGENT_STARTED")) == len(run.of("SUBAGENT_ERROR")) == 300


@pytest.mark.parametrize("shows", [True, False])
def test_tool_calls(hub, node, shows):  # noqa: F811
    def called(name, status, **more):
        return ["update", "tool_call", {"toolCallId": name, "title": name, "status": status} | more]

    thought = ["update", "agent_thought_chunk", {"content": {"type": "text", "text": "secret"}}]
    before = [
        thought,
        called("grep", "completed", rawInput={"for": "x"}, rawOutput="found"),
        called("write", "failed", rawInput={"text": "y" * 9_000}, rawOutput="disk full"),
        ["tool", "ask", {"text": "Go on?"}],
        ["hang"],
    ]
    hub.write(
        "plan.json", json.dumps({"prompts": [before, [called("build", "in_progress"), ["hang"]]]})
    )
    hub.start(f'[agents.coder]\nkind = "acp"\ncommand = {PEER}\n{DOOR}\n{SHOWN if shows else ""}')
    page = Chat(node, hub, "coder")
    asking = page.run("Work.")

    def cancel_once_building(event):
        if event["type"] == "RUN_STARTED":
            until(lambda: "build" in json.dumps(hub.events(asking.task)), "the build to begin")
            hub.run("cancel", asking.task)

    done = page.run(resume=[resolved(asking.interrupts[0], "yes")], on=cancel_once_building)
    assert done.outcome == "cancelled"
    everything = json.dumps(asking.events + done.events)
    assert "secret" not in everything
    if not shows:
        assert not any(word in everything for word in ("TOOL_CALL", "grep", "found", "build"))
        return
    made = [each["toolCalls"][0]["function"] for each in done.messages if "toolCalls" in each]
    assert [each["name"] for each in made] == ["grep", "write", "ask", "build"]
    arguments = [json.loads(each["arguments"]) for each in made]
    assert arguments[0] == {"for": "x"} and arguments[1]["input"].endswith("y…")
    grep, write, _, build = [each for each in done.messages if each["role"] == "tool"]
    assert (grep["content"], write["metadata"]) == ("found", {"failed": True})
    assert build["content"] == "The call did not finish."
    assert [event["toolCallName"] for event in done.of("TOOL_CALL_START")] == ["build"]
