"""The keys for calling out, seen from a server that the test runs. A webhook is the caller."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import DEMO, until
from pki import Ca

pytestmark = pytest.mark.usefixtures("on_sqlite")


@pytest.fixture
def peer(hub):
    """Demands a client certificate. It is also the token endpoint."""
    ca, heard = Ca(hub.folder), []
    ca.issue("client")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            heard.append((self.path, self.headers, self.connection.getpeercert()["subject"][0][0]))
            body = json.dumps({"access_token": "issued", "expires_in": 60}).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=ca.path)
    context.load_cert_chain(*ca.issue("server"))
    context.verify_mode = ssl.CERT_REQUIRED
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url, server.heard = f"https://127.0.0.1:{server.server_port}", heard
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def test_every_kind_of_credential_arrives_and_an_unknown_authority_is_refused(hub, peer):
    tls = 'tls = { ca = "ca.pem", cert = "client.pem", key = "client.key" }'
    oauth = f'token_url = "{peer.url}/token", client_id = "me", client_secret = "s3cret"'
    hooks = {
        "bearer": f'{tls}\napi_key = "s3cret"\nheaders = {{ X-Team = "blue" }}',
        "header": f'{tls}\napi_key = "s3cret"\napi_key_header = "X-API-Key"',
        "oauth": f"{tls}\noauth = {{ {oauth} }}",
        "untrusted": 'api_key = "s3cret"\ntls = { cert = "client.pem", key = "client.key" }',
    }
    tables = [
        f'[notify.{name}]\nurl = "{peer.url}/{name}"\ngroup = "0s"\n{keys}\n'
        for name, keys in hooks.items()
    ]
    hub.start(DEMO + "".join(tables)).send("summarizer", "Some text.")
    until(lambda: len(peer.heard) == 4 and "certificate" in json.dumps(hub.get("/why")))

    heard = {path: headers for path, headers, _ in peer.heard}
    assert {name for _, _, name in peer.heard} == {("commonName", "client")}
    assert {path: headers["Authorization"] for path, headers in heard.items()} == {
        "/bearer": "Bearer s3cret",
        "/header": None,
        "/token": "Basic bWU6czNjcmV0",
        "/oauth": "Bearer issued",
    }
    assert (heard["/bearer"]["X-Team"], heard["/header"]["X-API-Key"]) == ("blue", "s3cret")
    assert "s3cret" not in hub.log() + hub.run("why").stdout


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ('tls = { ca = "missing.pem" }', "Cannot use missing.pem"),
        ('tls = { ca = "a.key" }', "holds no certificate"),
        ('tls = { cert = "a.pem" }', "needs `key`"),
        ('tls = { cert = "a.pem", key = "b.key" }', "does not fit the certificate"),
        ('api_key_header = "X-Key"', "needs `api_key`"),
        ('api_key = "a\\nb"', "HTTP does not allow"),
        ('oauth = { client_id = "me" }', "needs `token_url`"),
    ],
)
def test_credentials_that_cannot_work_are_refused_with_their_line(hub, keys, says):
    ca = Ca(hub.folder)
    ca.issue("a"), ca.issue("b")
    hub.configure(f'{DEMO}[notify.ops]\nurl = "{hub.url}"\n{keys}')
    said = hub.run("check", status=2).stderr
    assert says in said and "parlor.toml, line" in said
