"""The hand-off through each door, by a caller that repeats whatever it is unsure of.

Each is a generator that yields once it has been asked the question, and then the reply that
holds the result.
"""

import json
import uuid
from collections.abc import Callable, Iterator
from typing import Any

Json = dict[str, Any]
# Sends a request until the reply has these words, and gives the reply. With no body it is a GET.
Insist = Callable[[str, Json | None, str], str]


def last_event(stream: str) -> Any:
    return json.loads(stream.rsplit("data:", 1)[-1].split("\n")[0])


def a2a(insist: Insist, agent: str, name: str) -> Iterator[str]:
    def send(text: str, words: str, **ids: str) -> str:
        message = {"messageId": text, "role": "ROLE_USER", "parts": [{"text": text}], **ids}
        call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
        return insist(f"/agents/{agent}/", call, words)

    yield (asked := send(name, "INPUT_REQUIRED"))
    yield send(f"{name}-answer", "COMPLETED", taskId=json.loads(asked)["result"]["task"]["id"])


def nlip(insist: Insist, agent: str, name: str) -> Iterator[str]:
    """NLIP has no message ids, so this caller looks at the conversation before it repeats."""
    token = {"format": "token", "subformat": "conversation", "content": name}

    def say(text: str) -> tuple[str, str]:
        message = {"format": "text", "content": text, "submessages": [token]}
        reply = insist(f"/agents/{agent}/nlip", message, '"format"' if not text else "")
        parts = json.loads(reply or "{}").get("submessages", [])
        states = [part["content"].get("state") for part in parts if part.get("label") == "parlor"]
        return (states[0] or "") if states else "", reply

    for text, before, goal in ((name, "", "asking"), (f"{name}-answer", "asking", "completed")):
        while (seen := say(""))[0] != goal:
            if seen[0] == before:
                say(text)
        yield seen[1]


def mcp(insist: Insist, agent: str, name: str) -> Iterator[str]:
    def call(tool: str, words: str, **arguments: str) -> str:
        params = {"name": tool, "arguments": arguments}
        return insist(
            "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}, words
        )

    yield (asked := call(agent, '"input_required"', message=name, key=name))
    task = last_event(asked)["result"]["structuredContent"]["task"]
    call("task_answer", '"result"', task=task, answer=f"{name}-answer")
    yield call("task_wait", '"completed"', task=task)


def openai(insist: Insist, agent: str, name: str) -> Iterator[str]:
    yield (asked := insist("/v1/responses", {"model": agent, "input": name}, '"question"'))
    answer = {"input": f"{name}-answer", "previous_response_id": json.loads(asked)["id"]}
    yield insist("/v1/responses", {"model": agent, **answer}, '"completed"')


def ag_ui(insist: Insist, agent: str, name: str) -> Iterator[str]:
    path = f"/agents/{agent}/ag-ui"
    run = {
        "threadId": name,
        "runId": name,
        "messages": [{"id": name, "role": "user", "content": name}],
    }
    yield (asked := insist(path, run, '"interrupts"'))
    [question] = last_event(asked)["outcome"]["interrupts"]
    answer = {"interruptId": question["id"], "status": "resolved", "payload": f"{name}-answer"}
    yield insist(path, run | {"resume": [answer]}, '"success"')


def amtp(insist: Insist, agent: str, name: str) -> Iterator[str]:
    def exchange(text: str, words: str, **more: str) -> str:
        mail = {"sender": f"{name}@client.test", "recipients": [f"{agent}@home.test"], **more}
        keyed = {"version": "1.0", "payload": text, "idempotency_key": str(uuid.uuid4())}
        insist("/amtp/v1/messages", mail | keyed, '"message_id"')
        return insist(f"/amtp/v1/inbox/{name}@client.test", None, words)

    yield (asked := exchange(name, "input_required"))
    question = json.loads(asked)["messages"][0]["message_id"]
    yield exchange(f"{name}-answer", "completed", in_reply_to=question)


DOORS = {"a2a": a2a, "nlip": nlip, "mcp": mcp, "openai": openai, "ag-ui": ag_ui, "amtp": amtp}
