"""Chats through the official AG-UI client, all in one Node process."""

import json
import subprocess
import uuid
from dataclasses import dataclass

import pytest
from harness import ROOT


@pytest.fixture(scope="module")
def node():
    argv, pipe = ["node", ROOT / "tests/node/agui_client.js"], subprocess.PIPE
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, encoding="utf-8") as process:
        yield process
        process.kill()


def user(content):
    return {"id": str(uuid.uuid4()), "role": "user", "content": content}


def resolved(interrupt, payload):
    return {"interruptId": interrupt["id"], "status": "resolved", "payload": payload}


def cancelled(interrupt):
    return {"interruptId": interrupt["id"], "status": "cancelled"}


@dataclass
class Run:
    events: list
    messages: list
    warnings: list
    result: object = None
    thrown: str | None = None
    status: int | None = None

    def of(self, kind):
        return [event for event in self.events if event["type"] == kind]

    @property
    def task(self):
        return self.events[0]["metadata"]["task"]

    @property
    def outcome(self):
        """The client takes a stream that just stops for a success, so this looks at its end."""
        assert self.thrown is None
        last = self.events[-1]
        return last["code"] if last["type"] == "RUN_ERROR" else last["outcome"]["type"]

    @property
    def interrupts(self):
        assert self.outcome == "interrupt", self.events[-1]
        return self.events[-1]["outcome"]["interrupts"]

    @property
    def said(self):
        """The text of each of the agent's own messages, as the client now has them."""
        own = [each for each in self.messages if "subagentRunId" not in each]
        return [
            each["content"] for each in own if each["role"] == "assistant" and "content" in each
        ]

    def activities(self, kind):
        return [each["content"] for each in self.messages if each.get("activityType") == kind]


class Chat:
    def __init__(self, node, hub, agent, thread=None, token=None, messages=()):
        self.node, self.id, self.thread = node, str(uuid.uuid4()), thread or str(uuid.uuid4())
        self.config = {
            "url": f"{hub.url}/agents/{agent}/ag-ui",
            "threadId": self.thread,
            "initialMessages": list(messages),
            "headers": {"Authorization": f"Bearer {token}"} if token else {},
        }

    def run(self, *contents, abort_at=None, on=lambda event: None, **parameters):
        """Adds a message from the user for each of `contents`. `on` sees events as they come."""
        order = {"id": self.id, "config": self.config, "add": [user(each) for each in contents]}
        order |= {"abortAt": abort_at, "parameters": parameters}
        print(json.dumps(order), file=self.node.stdin, flush=True)
        events = []
        while "event" in (line := json.loads(self.node.stdout.readline())):
            events.append(line["event"])
            on(line["event"])
        assert line["warnings"] == []
        return Run(events, **line)
