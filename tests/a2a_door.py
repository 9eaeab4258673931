"""What the tests of A2A share."""

import contextlib
import http.server
import json
import threading
import uuid

import grpc
import httpx
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.types import Role
from harness import NO_TLS, PATIENCE, ROOT

TEXT = "Bees carry pollen. Pollen lets orchards fruit. Orchards need bees. Rain fell on Monday."
QUESTION = "Short or long summary?"
ASKING, COMPLETED = "TASK_STATE_INPUT_REQUIRED", "TASK_STATE_COMPLETED"
FORWARDED = {"X-Forwarded-For": "203.0.113.9"}
NO_PROXY = [("grpc.enable_http_proxy", 0)]
BINDINGS = ["JSONRPC", "HTTP+JSON", "GRPC"]
# What puts the SDK for 0.3 in place of the one for 1.0.
OLD_SDK = {"PYTHONPATH": str(ROOT / ".venv/a2a-0.3")}
GATED = """
parlor progress started
until [ -e gate ]; do sleep 0.05; done
parlor progress opened
echo finished
"""


def message(text=TEXT, **fields):
    return {"messageId": uuid.uuid4().hex, "role": "ROLE_USER", "parts": [{"text": text}]} | fields


def text_of(holder):
    return "".join(part.get("text", "") for part in holder["parts"])


def state_of(event):
    [body] = event.values()
    return body.get("status", {}).get("state")


class Caller:
    def __init__(self, hub, agent="summarizer", headers=None):
        self.url = f"{hub.url}/agents/{agent}/"
        self.options = {"headers": {"A2A-Version": "1.0"} | (headers or {}), "timeout": PATIENCE}
        self.options["verify"] = NO_TLS

    def post(self, method, **params):
        request = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}
        return httpx.post(self.url, json=request, **self.options)

    def call(self, method, **params):
        reply = self.post(method, **params).raise_for_status().json()
        assert (reply["id"], reply.get("error")) == (7, None)
        return reply["result"]

    def error(self, method, **params):
        reply = self.post(method, **params).raise_for_status().json()
        assert (reply["id"], reply.get("result")) == (7, None)
        return reply["error"]

    def send(self, text=TEXT, configuration=None, **fields):
        sent = message(text, **fields)
        return self.call("SendMessage", message=sent, configuration=configuration)["task"]

    def rest(self, verb, path, **more):
        return httpx.request(verb, self.url + path, **self.options | more)

    def card(self):
        return self.rest("GET", ".well-known/agent-card.json").json()

    @contextlib.contextmanager
    def stream(self, method, **params):
        request = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}
        with httpx.stream("POST", self.url, json=request, **self.options) as response:
            assert response.headers["content-type"] == "text/event-stream", response.read()
            lines = (line for line in response.iter_lines() if line.startswith("data:"))
            replies = (json.loads(line[5:]) for line in lines)
            yield (reply.get("result", reply) for reply in replies)


def scripted(hub, script, more="", server=""):
    hub.write("agent.sh", "#!/bin/sh\n" + script)
    hub.start(
        f'[agents.x]\nkind = "command"\ncommand = ["./agent.sh"]\ndoors = ["a2a"]\n{more}', server
    )
    return Caller(hub, "x")


@contextlib.asynccontextmanager
async def official(url, streaming=True, binding="JSONRPC"):
    config = ClientConfig(
        streaming=streaming,
        httpx_client=httpx.AsyncClient(timeout=PATIENCE, verify=NO_TLS),
        supported_protocol_bindings=[binding],
        grpc_channel_factory=lambda address: grpc.aio.insecure_channel(address, NO_PROXY),
    )
    async with await create_client(url, config) as client:
        yield client


async def say(client, text, **ids):
    parts = [types.Part(text=text)]
    sent = types.Message(message_id=uuid.uuid4().hex, role=Role.ROLE_USER, parts=parts, **ids)
    return [event async for event in client.send_message(types.SendMessageRequest(message=sent))]


def old_message(text=TEXT, **fields):
    return message(role="user", kind="message", parts=[{"kind": "text", "text": text}]) | fields


class Server:
    """HTTP on loopback. `answer(request, body)` gives a status and JSON, or writes its own."""

    def __init__(self, answer, port=0):
        class Handler(http.server.BaseHTTPRequestHandler):
            def handle_any(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                with contextlib.suppress(ConnectionError):
                    if reply := answer(self, json.loads(body) if body else None):
                        self.begin(reply[0], "application/json")
                        self.wfile.write(json.dumps(reply[1]).encode())

            def begin(self, status, media_type):
                self.send_response(status)
                self.send_header("Content-Type", media_type)
                self.end_headers()

            def log_message(self, *_):
                pass

            do_GET = do_POST = handle_any

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
