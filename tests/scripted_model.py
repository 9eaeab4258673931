"""An OpenAI-compatible endpoint on loopback that says what a test tells it to.

    with ScriptedModel() as model:
        model.script(calls(tool("add", a=1, b=2)), say("It is 3."))
        ...  # point something at model.url
        assert model.requests[-1].results == ["3"]

It serves Chat Completions, streamed or not, streamed Responses, and the list of models. A request
gets the next reply of the script. With none left, it gets what `model.otherwise(request)` returns.
A reply in the script may itself be such a function.
"""

import contextlib
import itertools
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

_numbers = itertools.count(1)


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def messages(self):
        return self.body.get("messages") or self.body.get("input") or []

    @property
    def tools(self):
        """The offered tools, by name."""
        offered = [each.get("function", each) for each in self.body.get("tools", [])]
        return {each["name"]: each for each in offered}

    @property
    def results(self):
        """The text of each tool result so far."""
        found = [m for m in self.messages if m.get("role") == "tool" or "output" in m]
        return [_text(m.get("content", m.get("output"))) for m in found]

    def said(self, role):
        """The text of each message with that role."""
        return [_text(m.get("content")) for m in self.messages if m.get("role") == role]


def _text(content):
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if "text" in part)
    return content or ""


@dataclass
class Say:
    """A well-formed reply. With a `gate`, the stream stops before its end until that is set."""

    text: str = ""
    calls: list = field(default_factory=list)
    reasoning: str = ""
    usage: tuple = (10, 5)
    finish: str | None = None
    gate: threading.Event | None = None


@dataclass
class Raw:
    """Exactly these events. A string is sent as it is, and anything else as JSON."""

    events: list


@dataclass
class Plain:
    """One JSON body, with no stream."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


def say(text, **more):
    return Say(text, **more)


def tool(name, /, **arguments):
    return {"id": f"call_{next(_numbers)}", "name": name, "arguments": json.dumps(arguments)}


def calls(*tools, **more):
    return Say(calls=list(tools), **more)


def error(status, message, code=None, headers=None):
    return Plain(status, {"error": {"message": message, "code": code}}, headers or {})


def chunk(finish=None, **delta):
    """One event of a Chat Completions stream, for `Raw`."""
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return _envelope("chat.completion.chunk") | {"choices": [choice]}


def _envelope(kind):
    return {"id": "chatcmpl-scripted", "object": kind, "created": 1, "model": "scripted"}


def _pieces(text):
    return [text[at : at + 8] for at in range(0, len(text), 8)]


def _chat_usage(reply):
    sent, made = reply.usage
    return {"prompt_tokens": sent, "completion_tokens": made, "total_tokens": sent + made}


def _chat_call(call):
    function = {"name": call["name"], "arguments": call["arguments"]}
    return {"id": call["id"], "type": "function", "function": function}


def _finish(reply):
    return reply.finish or ("tool_calls" if reply.calls else "stop")


def _chat_whole(reply):
    message = {"role": "assistant", "content": reply.text or None}
    if reply.calls:
        message["tool_calls"] = [_chat_call(call) for call in reply.calls]
    choice = {"index": 0, "message": message, "finish_reason": _finish(reply)}
    return _envelope("chat.completion") | {"choices": [choice], "usage": _chat_usage(reply)}


def _chat_events(reply):
    yield chunk(role="assistant", content="")
    yield from (chunk(reasoning_content=piece) for piece in _pieces(reply.reasoning))
    yield from (chunk(content=piece) for piece in _pieces(reply.text))
    for index, call in enumerate(reply.calls):
        yield chunk(tool_calls=[{"index": index} | _chat_call(call | {"arguments": ""})])
        for piece in _pieces(call["arguments"]):
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])
    if reply.gate:
        reply.gate.wait()
    yield chunk(_finish(reply))
    if reply.usage:
        yield _envelope("chat.completion.chunk") | {"choices": [], "usage": _chat_usage(reply)}
    yield "[DONE]"


def _response_events(reply):
    items = []
    if reply.reasoning:
        items.append({"type": "reasoning", "summary": [], "encrypted_content": reply.reasoning})
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        items.append({"type": "message", "role": "assistant", "content": [part]})
    for call in reply.calls:
        named = {"call_id": call["id"], "name": call["name"], "arguments": call["arguments"]}
        items.append({"type": "function_call"} | named)
    items = [item | {"id": f"item_{next(_numbers)}"} for item in items]
    response = {"id": "resp_scripted", "object": "response", "created_at": 1, "model": "scripted"}
    yield {"type": "response.created", "response": response | {"output": []}}
    for index, item in enumerate(items):
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        for piece in _pieces(reply.text) if item["type"] == "message" else []:
            yield {"type": "response.output_text.delta", "output_index": index, "delta": piece}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    if reply.gate:
        reply.gate.wait()
    usage = {"input_tokens": reply.usage[0], "output_tokens": reply.usage[1]}
    done = response | {"status": "completed", "output": items, "usage": usage}
    yield {"type": "response.completed", "response": done}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        listed = [{"id": name, "object": "model"} for name in self.server.model.names]
        found = Plain(200, {"object": "list", "data": listed})
        is_list = self.path == "/v1/models"
        self._plain(self._refusal() or (found if is_list else error(404, "no such path")))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        if self.path not in ("/v1/chat/completions", "/v1/responses"):
            return self._plain(Plain(404, "404 page not found"))
        reply = self._refusal() or self.server.model.reply_to(request)
        with contextlib.suppress(ConnectionError):
            if isinstance(reply, Plain):
                self._plain(reply)
            elif isinstance(reply, Raw):
                self._stream(reply.events)
            elif self.path == "/v1/responses":
                self._stream(_response_events(reply))
            elif body.get("stream"):
                self._stream(_chat_events(reply))
            else:
                self._plain(Plain(200, _chat_whole(reply)))

    def _refusal(self):
        key, sent = self.server.model.key, self.headers.get("authorization", "")
        if key and sent != f"Bearer {key}":
            # As some providers do, it quotes the key that it got.
            return error(401, f"Incorrect API key: {sent[7:]}", "invalid_api_key")

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _plain(self, reply):
        body = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        sized = {"content-type": "application/json", "content-length": len(body)}
        self._head(reply.status, sized | reply.headers)
        self.wfile.write(body)

    def _stream(self, events):
        self._head(200, {"content-type": "text/event-stream"})
        for event in events:
            data = event if isinstance(event, str) else json.dumps(event)
            self.wfile.write(f"data: {data}\n\n".encode())


class ScriptedModel:
    """`key`, when set, is the only API key that it takes. `names` are the models that it lists."""

    def __init__(self, key=None, names=("scripted",)):
        self.key, self.names = key, names
        self.requests = []
        self.otherwise = lambda _: error(400, "the script has no reply left")
        self._script, self._lock = [], threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def script(self, *replies):
        self._script += replies
        return self

    def reply_to(self, request):
        with self._lock:
            self.requests.append(request)
            reply = self._script.pop(0) if self._script else self.otherwise
        return reply(request) if callable(reply) else reply


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted
