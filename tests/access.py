"""What the tests of access share."""

import uuid

import httpx
from harness import NO_TLS, PATIENCE
from websockets.sync.client import connect

FLEET = """
[agents.summarizer]
kind = "demo"
doors = ["a2a", "nlip"]

[agents.painter]
kind = "worker"
doors = ["a2a"]

[agents.private]
kind = "demo"
"""
TEXT = "Cats purr. Dogs bark. Birds sing."
# It makes a request look as if it came from elsewhere.
AFAR = {"Forwarded": "for=unknown"}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def make_key(hub, name, **more):
    return hub.post("/keys", name=name, **more)["token"]


def client(hub, token=None, headers=None, verify=NO_TLS, **options):
    headers = (bearer(token) if token else {}) | (headers or {})
    options = {"base_url": hub.url, "timeout": PATIENCE} | options
    return httpx.Client(headers=headers, verify=verify, **options)


def rpc(method, **params):
    """The arguments for an A2A request."""
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return {"json": body, "headers": {"A2A-Version": "1.0"}}


def message(text=TEXT):
    return {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": text}]}


def knock(caller, agent="summarizer", headers=None):
    """Starts a task through the A2A door."""
    request = rpc("SendMessage", message=message(), configuration={"returnImmediately": True})
    request["headers"] |= headers or {}
    return caller.post(f"/agents/{agent}/", **request)


def started(response):
    assert "result" in response.json(), response.text
    return response.json()["result"]["task"]["id"]


def name_of(hub, caller, **more):
    """Whom the board takes this caller for."""
    return hub.task(started(knock(caller, **more)))["caller"]["name"]


def submit(caller, agent="summarizer", **more):
    return caller.post("/api/v1/tasks", json={"agent": agent, "text": TEXT} | more)


def dial(hub, token):
    url = f"ws{hub.url.removeprefix('http')}/api/v1/work"
    return connect(url, additional_headers=bearer(token), proxy=None)


def hello(agent="painter"):
    return f'{{"type": "hello", "protocol": 1, "agent": "{agent}", "slots": 1, "name": "raw"}}'
