"""Finding the hub, reading its streams, and the socket."""

import asyncio
import json
import ssl
import subprocess
import threading
from datetime import datetime, timezone

import parlor
import pytest
from parlor._locate import Address, Locator, Unreachable, tls
from parlor._requests import Follower
from parlor._socket import Socket, dial
from websockets.sync.server import serve

LOCAL = Address("http://127.0.0.1:1", "owner")


def write_hub_file(folder, address):
    (folder / ".parlor").mkdir(parents=True)
    (folder / ".parlor/hub.json").write_text(json.dumps(address._asdict()))


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("PARLOR_URL", "PARLOR_TOKEN", "PARLOR_TASK"):
        monkeypatch.delenv(name, raising=False)
    write_hub_file(tmp_path, LOCAL)
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir(tmp_path / "inner")
    return tmp_path


def test_arguments_come_before_the_environment_and_that_before_the_file(project, monkeypatch):
    assert Locator(None, None).find() == LOCAL
    monkeypatch.setenv("PARLOR_TOKEN", "key")
    assert Locator(None, None).find() == (LOCAL.url, "key")
    assert Locator("http://127.0.0.1:2/", "given").find() == ("http://127.0.0.1:2", "given")


def test_the_files_token_goes_only_to_its_own_hub_and_never_into_a_turn(project, monkeypatch):
    assert Locator(f"{LOCAL.url}/", None).find() == LOCAL
    with pytest.raises(parlor.ParlorError, match="no token for"):
        Locator("http://127.0.0.1:2", None).find()
    monkeypatch.setenv("PARLOR_TASK", "t1")
    with pytest.raises(parlor.ParlorError, match="Inside a turn"):
        Locator(None, None).find()


def test_a_hub_that_is_down_is_not_confused_with_one_further_up(project):
    write_hub_file(project / "inner", Address("http://127.0.0.1:2", "inner"))
    locator = Locator(None, None)
    assert locator.find().token == "inner"
    (project / "inner/.parlor/hub.json").unlink()
    with pytest.raises(Unreachable):
        locator.find()


@pytest.mark.parametrize("url", ["127.0.0.1:7410", "ws://127.0.0.1", "http://", "http://[::1]:x"])
def test_a_url_that_cannot_work_is_refused_at_once(url):
    with pytest.raises(parlor.ParlorError, match="not an HTTP address"):
        parlor.Client(url, "key").inbox()


def test_a_client_gives_up_when_its_patience_ends(project, caplog):
    client = parlor.Client(patience=0.1)
    (project / ".parlor/hub.json").write_text("{")
    with pytest.raises(parlor.ParlorError, match="cannot be read") as raised:
        client.send("painter", "a cat")
    assert raised.value.code == "unavailable"
    assert caplog.text.count("Retrying") == 1


def test_a_stream_is_read_however_it_is_cut():
    event = {"task": "t", "seq": 7, "at": "2026-01-02T03:04:05.5Z", "kind": "novel", "turn": 1}
    event |= {"by": {"kind": "hub", "name": "parlor"}, "state": "running", "novelty": 1}
    data = json.dumps(event | {"text": "a\u2028é"}, ensure_ascii=False)
    stream = f": quiet\n\nevent: event\r\nid: 7\r\ndata: {data}\r\n\r\nevent: event\ndata: {{"
    raw = stream.encode()
    for cut in range(len(raw)):
        follower = Follower("t", 0, None)
        [read] = [*follower.feed(raw[:cut]), *follower.feed(raw[cut:])]
        assert read.text == "a\u2028é"
        assert read.at == datetime(2026, 1, 2, 3, 4, 5, 500_000, timezone.utc)
        assert follower.request().path.endswith("after=7")


@pytest.fixture
def certificate(tmp_path):
    key, cert = tmp_path / "key.pem", tmp_path / "cert.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    names = "subjectAltName=IP:127.0.0.1"
    command = [*make.split(), "-addext", names, "-keyout", key, "-out", cert]
    subprocess.run(command, check=True, capture_output=True)
    yield cert, key
    tls.cache_clear()


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_large_frames_and_another_threads_frames_arrive_whole(scheme, certificate, monkeypatch):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)
    large = [{"n": n, "text": "é" * 3_000_000} for n in range(3)]

    def echo_in_fragments(socket):
        for message in [socket.recv() for _ in range(103)]:
            socket.send([message[:1], message[1:]])

    async def exchange(address):
        heard = []
        socket = Socket(*dial(address), heard.append)
        other = threading.Thread(target=lambda: [socket.send(b"{}") for _ in range(100)])
        other.start()
        for frame in large:
            socket.send(json.dumps(frame, ensure_ascii=False).encode())
        await socket.closed
        return heard

    secure = context if scheme == "https" else None
    with serve(echo_in_fragments, "127.0.0.1", 0, ssl=secure, max_size=None) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = Address(f"{scheme}://127.0.0.1:{server.socket.getsockname()[1]}", "key")
        if secure:
            with pytest.raises(Unreachable, match="CERTIFICATE_VERIFY_FAILED"):
                dial(address)
            monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
            tls.cache_clear()
        heard = asyncio.run(exchange(address))
    assert (len(heard), [frame for frame in heard if frame]) == (103, large)
