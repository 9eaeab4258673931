"""Agents, callers and checks for the tests of coordination."""

import re
import shlex
import sys
import uuid

import httpx
from harness import NO_TLS, PATIENCE, ROOT, until

ASK = "parlor ask style 'Ink or oil?' || exit\n"
# A script that stays in its turn until the test writes the file `open`.
GATE = "until [ -e open ]; do sleep 0.05; done"


def shell(name, *settings):
    """An agent that runs whatever script it is sent."""
    return "\n".join([f"[agents.{name}]", 'kind = "command"', 'command = ["sh"]', *settings, ""])


def worker(name, *settings):
    return "\n".join([f"[agents.{name}]", 'kind = "worker"', *settings, ""])


def serve(hub, *agents):
    """Starts fleet_worker.py for some of its agents."""
    return hub.spawn(sys.executable, ROOT / "tests/fleet_worker.py", *agents, log="worker.log")


def call(agent, script, *options, key="child"):
    """A line of script that hands `script` to a shell agent."""
    return shlex.join(["parlor", "call", key, agent, script, *options]) + " || exit\n"


def tasks(hub, **query):
    """Every task that fits, oldest first."""
    found = []
    while True:
        page = hub.get("/tasks", limit=1_000, **query)
        found += page["tasks"]
        if "next" not in page:
            return found[::-1]
        query["cursor"] = page["next"]


def child_of(hub, task):
    return until(lambda: tasks(hub, parent=task), f"a child of {task}")[0]["id"]


def result(hub, task):
    return hub.reach(task, "completed").get("text", "").strip()


def agent_named(hub, name):
    return next(agent for agent in hub.get("/agents") if agent["name"] == name)


def until_idle(hub, name):
    """Waits, with patience for as long as the agent's live tasks grow fewer."""

    def live():
        agent = agent_named(hub, name)
        return agent["queued"] + agent["running"] + agent["waiting"]

    while before := live():
        until(lambda before=before: live() < before, f"{name} to finish a task")


def stranger(hub, agent, method, **params):
    """Calls the agent's A2A door with no key."""
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    door, headers = f"{hub.url}/agents/{agent}/", {"A2A-Version": "1.0"}
    return httpx.post(door, json=request, headers=headers, timeout=PATIENCE, verify=NO_TLS).json()


def stranger_says(hub, agent, text, **ids):
    message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": text}]}
    options = {"returnImmediately": True}
    return stranger(hub, agent, "SendMessage", message=message | ids, configuration=options)


def masked(text, **ids):
    """The text with each id as its name in capitals, and each length of time as TIME."""
    for name, whole in ids.items():
        text = text.replace(whole, name.upper()).replace(whole[:8], name.upper())
    return re.sub(r"\b\d+ (ms|seconds?|minutes?|hours?|days?)\b", "TIME", text)


def follow_advice(hub, task, **blanks):
    """Runs the command that `why` ends with."""
    program, *args = shlex.split(hub.json("why", task)["command"])
    assert program == "parlor"
    return hub.run(*(blanks.get(arg, arg) for arg in args))
