"""What the NLIP tests share: one way to send a message over each binding, and agents to call."""

import base64
import json
import queue
import subprocess
import threading

import cbor2
import httpx
from harness import NO_TLS, PATIENCE, ROOT, free_port
from nlip_sdk.nlip import NLIP_Message
from websockets.sync.client import connect

TEXT = "Bees carry pollen. Pollen lets orchards fruit. Orchards need bees. Rain fell on Monday."
QUESTION = "Short or long summary?"
SLOW = """
parlor progress Mixing
until [ -e gate ]; do sleep 0.05; done
colour=$(parlor ask colour "Which colour?") || exit
until [ -e second-gate ]; do sleep 0.05; done
echo "painted $colour"
"""
COPIES = 'cp "$PARLOR_IN"/* "$PARLOR_OUT"; ls "$PARLOR_IN"'
DOOR = 'doors = ["nlip"]'


def part(format, subformat, content, **more):
    return {"format": format, "subformat": subformat, "content": content} | more


def text(content, *submessages):
    return part("text", "english", content, submessages=list(submessages))


def control(content, *submessages):
    return text(content, *submessages) | {"messagetype": "control"}


def tokens(reply):
    return [each for each in reply.get("submessages", []) if each["format"] == "token"]


def labelled(reply, label):
    return next(each for each in reply["submessages"] if each.get("label") == label)


def facts(reply):
    return labelled(reply, "parlor")["content"]


def as_bytes(content):
    return content if isinstance(content, bytes) else base64.b64decode(content, validate=True)


def as_json(message):
    return json.dumps(message, default=lambda data: base64.b64encode(data).decode()).encode()


def with_amqp(hub):
    """The [server] key that opens an AMQP port, which is then `hub.amqp`."""
    hub.amqp = free_port()
    return f'amqp_listen = "127.0.0.1:{hub.amqp}"\n'


class Binding:
    """Sends a message, or bytes as they are. The reference library reads each reply."""

    is_cbor = False

    def encode(self, message):
        if isinstance(message, bytes):
            return message
        return cbor2.dumps(message) if self.is_cbor else as_json(message)

    def send(self, message, status=200):
        reply = self.exchange(self.encode(message))
        NLIP_Message(**json.loads(as_json(reply)))
        is_error = reply.get("messagetype") == "error"
        assert (facts(reply)["status"] if is_error else 200) == status, reply
        return reply


class Http(Binding):
    def __init__(self, hub, agent=None, wait=None, headers=None, verify=NO_TLS):
        self.url = f"{hub.url}/agents/{agent}/nlip" if agent else f"{hub.url}/nlip"
        headers = (headers or {}) | ({} if wait is None else {"Prefer": f"wait={wait}"})
        self.client = httpx.Client(headers=headers, timeout=PATIENCE, verify=verify)

    def exchange(self, body):
        response = self.client.post(self.url, content=body)
        if not response.is_success:
            assert facts(response.json())["status"] == response.status_code
        return response.json()


class Socket(Binding):
    is_cbor, path = True, "nlip/ws"

    def __init__(self, hub, agent=None, wait=None, headers=None, **options):
        base = f"ws{hub.url.removeprefix('http')}" + (f"/agents/{agent}" if agent else "")
        headers = (headers or {}) | ({} if wait is None else {"Prefer": f"wait={wait}"})
        self.socket = connect(
            f"{base}/{self.path}", additional_headers=headers, proxy=None, max_size=None, **options
        ).__enter__()

    def exchange(self, body):
        self.socket.send(body, text=not self.is_cbor)
        return self.receive()

    def receive(self):
        frame = self.socket.recv(PATIENCE)
        self.was_text = isinstance(frame, str)
        return json.loads(frame) if self.was_text else cbor2.loads(frame)


class TextSocket(Socket):
    is_cbor, path = False, "nlip/ws/text"


class Rhea:
    def __init__(self, hub, mode, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        program = ROOT / "tests/node/nlip_amqp.js"
        self.process = hub.spawn("node", program, mode, json.dumps(options, default=str), **pipes)
        # rhea may report a reply before the settling of its request, so they wait apart.
        self.messages, self.events = queue.SimpleQueue(), queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self.process.stdout:
            event = json.loads(line)
            (self.messages if event["event"] == "message" else self.events).put(event)

    def command(self, **fields):
        print(json.dumps(fields), file=self.process.stdin, flush=True)

    def expect(self, kind):
        event = (self.messages if kind == "message" else self.events).get(timeout=PATIENCE)
        assert event["event"] == kind, event
        return event


class Amqp(Rhea, Binding):
    def __init__(self, hub, agent=None, wait=None, **options):
        super().__init__(hub, "call", **{"port": hub.amqp, "target": agent or "nlip"} | options)
        self.address = self.expect("ready").get("address")
        self.extras = {} if wait is None else {"prefer": f"wait={wait}"}

    def post(self, body, **properties):
        usual = {
            "reply_to": self.address,
            "content_type": "application/cbor" if self.is_cbor else "application/json",
            "application_properties": self.extras,
        }
        pieces = body if isinstance(body, list) else [self.encode(body)]
        data = [base64.b64encode(piece).decode() for piece in pieces]
        self.command(data=data, **usual | properties)

    def exchange(self, body):
        self.post(body)
        return self.outcome()

    def outcome(self):
        self.expect("accepted")
        return self.receive()

    def receive(self):
        self.last = self.expect("message")
        decode = cbor2.loads if self.last["content_type"] == "application/cbor" else json.loads
        return decode(base64.b64decode(self.last["body"]))


class CborAmqp(Amqp):
    is_cbor = True


BINDINGS = [Http, Socket, TextSocket, Amqp, CborAmqp]


class Chat:
    """Like the reference clients, it returns only the latest bare conversation token."""

    def __init__(self, binding, token=None):
        self.binding, self.token = binding, token

    def say(self, words, *parts, status=200, kind=text):
        own = [part("token", "conversation", self.token)] if self.token else []
        return self.hear(self.binding.send(kind(words, *parts, *own), status))

    def hear(self, reply):
        self.token = NLIP_Message(**json.loads(as_json(reply))).extract_conversation_token()
        return reply
