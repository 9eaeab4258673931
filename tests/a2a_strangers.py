"""Strangers for Parlor to call: real ones on the official SDKs, and one that a test scripts."""

import json
import socket
import sys

import pytest
from a2a_door import OLD_SDK, Server
from harness import ROOT, Hub, free_port, until


@pytest.fixture(scope="session")
def vendors(tmp_path_factory):
    """By version. `lines("vendor.log")` gives what one has been sent."""
    found = {}
    for version, env in {"1.0": {}, "0.3": OLD_SDK}.items():
        vendor = found[version] = Hub(None, tmp_path_factory.mktemp("vendor"))
        vendor.port, script = int(vendor.url.rpartition(":")[2]), ROOT / "tests/a2a_vendor.py"
        vendor.process = vendor.spawn(
            sys.executable, script, vendor.port, free_port(), log="hub.log", env=env
        )

    def listens(vendor):
        assert vendor.process.poll() is None, vendor.log()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", vendor.port)) == 0

    try:
        until(lambda: all(map(listens, found.values())), "the vendors to listen")
        yield found
    finally:
        for vendor in found.values():
            vendor.close()


def remote_task(state, text=None, **more):
    status = {"state": f"TASK_STATE_{state}"}
    if text:
        status["message"] = {"messageId": text, "role": "ROLE_AGENT", "parts": [{"text": text}]}
    return {"id": "t1", "contextId": "c1", "status": status} | more


def result(value):
    return 200, {"jsonrpc": "2.0", "id": 1, "result": value}


def error(code):
    return 200, {"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": "No."}}


def stream(request, events):
    request.begin(200, "text/event-stream")
    for event in events:
        request.wfile.write(f"data: {json.dumps(result(event)[1])}\n\n".encode())


class Scripted(Server):
    """`on[METHOD](request, params)` answers a call, and `pages[PATH]` is the JSON for a GET."""

    def __init__(self):
        super().__init__(self._answer)
        self.calls, self.headers = [], None
        self.on = {
            "SendStreamingMessage": lambda *_: result({"task": remote_task("COMPLETED", "Hi")})
        }
        interface = {"url": self.url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        self.card = {
            "name": "Scripted",
            "description": "Knows facts.",
            "version": "1",
            "supportedInterfaces": [interface],
            "capabilities": {"streaming": True},
            "defaultInputModes": ["text/plain"],
            "defaultOutputModes": ["text/plain"],
            "skills": [{"id": "s", "name": "S", "description": "S.", "tags": ["s"]}],
        }
        self.pages = {"/.well-known/agent-card.json": self.card}

    def _answer(self, request, body):
        self.headers = request.headers
        if body is None:
            return (200, self.pages[request.path]) if request.path in self.pages else (404, {})
        self.calls.append((body["method"], body["params"]))
        return self.on.get(body["method"], lambda *_: error(-32001))(request, body["params"])

    def sent(self):
        return [params["message"] for _, params in self.calls if "message" in params]

    def table(self, more=""):
        return f'[agents.vendor]\nkind = "a2a"\nurl = "{self.url}"\n{more}\n'


@pytest.fixture
def stranger():
    with Scripted() as stranger:
        yield stranger
