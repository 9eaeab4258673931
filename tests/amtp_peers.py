"""A name server, a gateway that does as it is told, and a plain HTTP sender."""

import json
import socketserver
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import dns.message
import dns.rcode
import dns.rrset
import pytest
from access import client
from harness import Hub, until


def serve(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


@pytest.fixture
def names():
    """`records` maps a domain to its TXT records, or to None for a failure of the server."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            query = dns.message.from_wire(self.request[0])
            reply, name = dns.message.make_response(query), query.question[0].name
            records = server.records.get(str(name).lower().removeprefix("_amtp.")[:-1], [])
            if records:
                reply.answer.append(dns.rrset.from_text_list(name, 0, "IN", "TXT", records))
            else:
                reply.set_rcode(dns.rcode.SERVFAIL if records is None else dns.rcode.NXDOMAIN)
            self.request[1].sendto(reply.to_wire(), self.client_address)

    server = socketserver.UDPServer(("127.0.0.1", 0), Handler)
    server.records, server.key = {}, f'dns = "127.0.0.1:{server.server_address[1]}"'
    yield from serve(server)


@pytest.fixture
def gateway():
    """Keeps each mail in `heard`, answers from `script` and then with 202, and serves `files`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            assert self.path == "/v1/messages"
            mail = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, body = server.script.pop(0) if server.script else (202, {})
            server.heard.append(mail | {"http": self.headers})
            if status:
                self.answer(status, json.dumps(body).encode())

        def do_GET(self):
            server.fetched.append(self.path)
            self.answer(200 if self.path in server.files else 404, server.files.get(self.path, b""))

        def answer(self, status, body):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.heard, server.script, server.files, server.fetched = [], [], {}, []
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.mail = lambda number: until(lambda: server.heard[number:], "a mail")[0]
    yield from serve(server)


@pytest.fixture
def far(binary, tmp_path_factory, request):
    """A second fleet, on the same kind of store."""
    far = Hub(binary, tmp_path_factory.mktemp("far"))
    if request.config.getoption("board") == "postgres":
        far.board = request.getfixturevalue("shared_postgres").database()
    yield far
    far.close()
    print(far.log())
    assert "panicked" not in far.log()


class Sender:
    def __init__(self, hub, address="me@client.test", key=None, headers=None):
        self.address = address
        self.http = client(hub, key, headers, base_url=f"{hub.url}/amtp/v1")

    def post(self, to="script@home.test", payload="Hello.", **more):
        mail = {"version": "1.0", "sender": self.address, "recipients": [to], "payload": payload}
        return self.http.post("/messages", json=mail | more)

    def send(self, *args, **more):
        response = self.post(*args, **{"idempotency_key": str(uuid.uuid4())} | more)
        assert response.status_code == 202, response.text
        return response.json()["message_id"]

    def inbox(self, **query):
        return self.http.get(f"/inbox/{self.address}", params=query).json()["messages"]

    def take(self):
        mail = until(self.inbox, "a reply")[0]
        self.http.delete(f"/inbox/{self.address}/{mail['message_id']}").raise_for_status()
        return mail


def refusal(response):
    return response.status_code, response.json()["error"]["code"]
