"""Each limit of docs/limits.md that is about callers and connections: at it, and just past it."""

import contextlib
import json
import socket
import subprocess
import threading

import h2.connection
import h2.events
import httpx
import pytest
from access import AFAR, FLEET, client, knock, make_key, message, rpc, started, submit
from cluster import stream
from harness import PATIENCE, until
from pki import start_with_tls
from shell_agents import start_script

OPEN = '[agents.open]\nkind = "worker"\ndoors = ["a2a"]\nanonymous = true\n'


def assert_refused(response, status, words):
    assert (response.status_code, words in response.text) == (status, True), response.text


def connect(hub):
    return socket.create_connection(("127.0.0.1", httpx.URL(hub.url).port), PATIENCE)


def head(hub, line, *headers):
    headers = ["Host: localhost", f"Authorization: Bearer {hub.token}", *headers]
    return "\r\n".join([f"{line} HTTP/1.1", *headers, "", ""]).encode()


def rest_of(connection):
    """Everything until the hub hangs up."""
    received = b""
    with contextlib.suppress(ConnectionResetError):
        while chunk := connection.recv(1 << 16):
            received += chunk
    return received.decode(errors="replace")


def megabytes(hub):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(hub.process.pid)])) / 1024


@pytest.mark.usefixtures("on_sqlite")
def test_the_size_and_shape_of_a_request(hub):
    hub.start(FLEET, 'max_body = "64KiB"')
    caller = client(hub, make_key(hub, "acme"))

    def of_size(size):
        body = json.dumps({"agent": "painter", "text": "x"}).ljust(size)
        return caller.post("/api/v1/tasks", content=body)

    def nested(depth):
        return submit(caller, metadata={"a": json.loads("[" * (depth - 2) + "]" * (depth - 2))})

    def of_parts(count):
        return submit(caller, "painter", parts=[{"text": "x"}] * (count - 1))

    def with_headers(size):
        request = caller.build_request("GET", "/healthz", headers={"pad": ""})
        used = len("/healthz") + sum(len(name + value) for name, value in request.headers.items())
        request.headers["pad"] = "x" * (size - used)
        return caller.send(request)

    for ask, limit, status, words in [
        (of_size, 65_536, 413, "limit of 64 KiB"),
        (nested, 64, 400, "limit of 64"),
        (of_parts, 1_000, 429, "limit is 1000 parts"),
        (with_headers, 65_536, 431, "limit of 64 KiB"),
    ]:
        assert ask(limit).is_success
        assert_refused(ask(limit + 1), status, words)


def test_the_size_of_an_upload(hub):
    hub.start(FLEET, 'max_upload = "1MiB"')
    caller = client(hub, make_key(hub, "acme"))
    for wrap in (bytes, lambda content: iter([content])):
        assert caller.post("/api/v1/blobs", content=wrap(bytes(1 << 20))).status_code == 200
        over = caller.post("/api/v1/blobs", content=wrap(bytes((1 << 20) + 1)))
        assert_refused(over, 413, "limit of 1 MiB")
    with connect(hub) as connection:
        connection.sendall(head(hub, "POST /api/v1/blobs", f"Content-Length: {1 << 40}"))
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


@pytest.mark.usefixtures("on_sqlite")
def test_memory_stays_flat_under_bodies_that_are_too_large(hub):
    hub.start(FLEET, 'max_body = "1MiB"\nmax_upload = "1MiB"')
    caller = client(hub, hub.token)

    def flood(size):
        for path in ("/api/v1/tasks", "/api/v1/blobs", "/agents/summarizer/", "/nlip"):
            chunks, kind = (bytes(1 << 20) for _ in range(size)), "application/json"
            refused = caller.post(path, content=chunks, headers={"Content-Type": kind})
            assert "limit of 1 MiB" in refused.text

    flood(2)
    before = megabytes(hub)
    flood(100)
    assert megabytes(hub) < before + 30


@pytest.mark.usefixtures("on_sqlite")
def test_the_rate_of_each_caller(hub):
    hub.start(FLEET + OPEN + "[callers]\nrate = 2")
    first, second = (client(hub, make_key(hub, name)) for name in ("first", "second"))
    afar = client(hub, headers=AFAR)
    assert knock(first).status_code == first.get("/api/v1/tasks").status_code == 200
    assert [knock(afar, "open").status_code for _ in range(2)] == [200, 200]
    for refused in (knock(first), first.get("/api/v1/tasks"), knock(afar, "open")):
        assert_refused(refused, 429, "limit is 2 requests a minute")
        assert refused.headers["Retry-After"] == "30"
    assert knock(second).status_code == 200
    for unlimited in (client(hub), client(hub, hub.token)):
        assert {knock(unlimited).status_code for _ in range(3)} == {200}


@pytest.mark.usefixtures("on_sqlite")
def test_callers_with_no_key_are_told_apart_only_by_a_named_proxy(hub):
    hub.start(OPEN + "[callers]\nrate = 1", 'proxies = ["127.0.0.1"]')

    def as_from(*hops):
        return knock(client(hub), "open", {"X-Forwarded-For": ", ".join(hops)}).status_code

    assert [as_from("127.0.0.5"), as_from("127.0.0.6")] == [200, 200]
    assert [as_from("127.0.0.7", "127.0.0.5"), as_from("127.0.0.6", "127.0.0.1")] == [429, 429]
    hub.configure(OPEN + "[callers]\nrate = 1")
    hub.post("/reload")
    assert [as_from("127.0.0.8"), as_from("127.0.0.9")] == [200, 429]


def test_the_streams_of_each_caller(hub):
    hub.start(FLEET + "[callers]\nstreams = 2")
    caller, other = (client(hub, make_key(hub, name)) for name in ("acme", "other"))
    following = f"/api/v1/tasks/{submit(caller, 'painter').json()['id']}/stream"
    streaming = rpc("SendStreamingMessage", message=message())
    with caller.stream("GET", following) as first:
        with caller.stream("POST", "/agents/painter/", **streaming) as second:
            assert (first.status_code, second.status_code) == (200, 200)
            assert_refused(caller.get(following), 429, "limit is 2 open streams")
            assert "limit is 2 open streams" in knock(caller).text
            assert len(hub.get("/tasks")["tasks"]) == 2
            started(knock(other))
        until(lambda: "result" in knock(caller).json(), "the closed stream to be given back")


def test_the_open_tasks_of_each_caller(hub):
    hub.start(FLEET + "[callers]\nopen_tasks = 2")
    usual = client(hub, make_key(hub, "usual"))
    small = client(hub, make_key(hub, "small", limits={"open_tasks": 1}))
    asking, _ = submit(usual, key="once").json()["id"], started(knock(usual, "painter"))
    assert submit(small).status_code == 201
    assert_refused(submit(small), 429, "limit is 1 open task ")
    hub.kill()
    hub.start()
    assert_refused(submit(usual), 429, "limit is 2 open tasks")
    assert "limit is 2 open tasks" in knock(usual).text
    assert submit(usual, key="once").json()["id"] == asking

    hub.reach(asking, "question")
    assert usual.post("/api/v1/answers", json={"to": asking, "text": "short"}).is_success
    hub.reach(asking, "completed")
    assert [submit(usual).status_code for _ in range(2)] == [201, 429]


def test_nodes_share_one_count_of_open_tasks(cluster):
    nodes = cluster.start(2, FLEET)
    token, statuses = make_key(nodes[0], "acme", limits={"open_tasks": 10}), []

    def send(node):
        statuses.extend([submit(client(node, token), "painter").status_code for _ in range(6)])

    senders = [threading.Thread(target=send, args=(node,)) for node in nodes * 2]
    for act in (threading.Thread.start, threading.Thread.join):
        for sender in senders:
            act(sender)
    assert sorted(statuses) == [201] * 10 + [429] * 14


@pytest.mark.usefixtures("within_one_day")
def test_the_daily_caps_of_a_key(hub):
    script = 'parlor usage --tokens 50 --cost 0.5 || echo "told to stop"'
    start_script(hub, script)
    for name, limits, words in [
        ("tasks", {"daily_tasks": 3}, "daily cap of 3 tasks"),
        ("tokens", {"daily_tokens": 100}, "daily cap of 100 tokens"),
        ("cost", {"daily_cost": 1}, "daily cap of 1 in cost"),
    ]:
        caller = client(hub, make_key(hub, name, agents=["script"], limits=limits))
        texts = [
            hub.reach(submit(caller, "script").json()["id"], "completed").get("text", "").strip()
            for _ in range(3)
        ]
        assert texts == ["", "", "" if name == "tasks" else "told to stop"]
        assert_refused(submit(caller, "script"), 429, words)


@pytest.mark.usefixtures("within_one_day")
def test_a_task_whose_caller_has_overspent_waits_for_tomorrow_and_says_so(hub):
    start_script(hub, 'parlor usage --tokens 2; parlor ask more "More?"')
    caller = client(hub, make_key(hub, "acme", agents=["script"], limits={"daily_tokens": 1}))
    task = hub.reach(submit(caller, "script").json()["id"], "question")["id"]
    hub.answer(task, "yes")
    hub.reach(task, "backoff")
    assert "`acme` has reached its daily cap" in " ".join(hub.run("why", task).stdout.split())


def test_the_queue_of_an_agent(hub):
    hub.start('[agents.summarizer]\nkind = "demo"\ndoors = ["a2a"]\nqueue = 2')
    owner = client(hub, hub.token)
    hub.post("/agents/summarizer/pause")
    first, second = (submit(owner).json()["id"] for _ in range(2))
    assert_refused(submit(owner), 429, "limit of 2 tasks in its queue")
    assert "limit of 2 tasks in its queue" in knock(client(hub)).text
    hub.post(f"/tasks/{first}/cancel")
    third = submit(owner).json()["id"]
    assert submit(owner).status_code == 429

    hub.post("/agents/summarizer/resume")
    for task in (second, third):
        hub.reach(task, "question")
    hub.post("/agents/summarizer/pause")
    assert [submit(owner).status_code for _ in range(3)] == [201, 201, 429]


@pytest.mark.usefixtures("on_sqlite")
def test_the_number_of_connections(hub):
    hub.start(FLEET, "max_connections = 2")

    def ask(connection):
        connection.sendall(head(hub, "GET /healthz"))
        return connection.recv(1000).decode()

    with connect(hub) as first:
        with connect(hub) as second:
            assert "200 OK" in ask(first)
            assert "200 OK" in ask(second)
            with connect(hub) as third:
                assert "limit of 2 connections" in ask(third) + rest_of(third)
        until(lambda: client(hub).get("/healthz").status_code == 200)


@pytest.mark.parametrize("has_tls", [False, True])
@pytest.mark.usefixtures("on_sqlite")
def test_a_peer_that_sends_nothing_or_half_a_head_is_dropped(hub, has_tls):
    if has_tls:
        start_with_tls(hub, FLEET, 'patience = "1s"')
    else:
        hub.start(FLEET, 'patience = "1s"')
    preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
    openings = [b"", b"\x16\x03\x01"] if has_tls else [b"", b"GET / HTTP/1.1\r\nHo", preface]
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(connect(hub)) for _ in openings]
        for connection, opening in zip(connections, openings, strict=True):
            connection.sendall(opening)
        for connection in connections:
            assert "HTTP/1.1 200" not in rest_of(connection)


@pytest.mark.usefixtures("on_sqlite")
def test_a_body_must_keep_coming(hub):
    hub.start(FLEET, 'patience = "3s"')
    with connect(hub) as stalled, connect(hub) as dripping, connect(hub) as steady:
        # `steady` keeps to the least pace, for as long as it takes the others to be refused.
        for connection in (stalled, dripping, steady):
            connection.sendall(head(hub, "POST /api/v1/blobs", "Transfer-Encoding: chunked"))
        dripping.settimeout(0.2)
        refusal = b""
        while not refusal:
            dripping.sendall(b"1\r\nx\r\n")
            steady.sendall(b"1000\r\n" + bytes(4096) + b"\r\n")
            with contextlib.suppress(TimeoutError):
                refusal = dripping.recv(1000)
        assert refusal.startswith(b"HTTP/1.1 408")
        steady.sendall(b"0\r\n\r\n")
        assert steady.recv(100).startswith(b"HTTP/1.1 200")
        assert "fall 3 seconds behind a pace of 1 KiB a second" in rest_of(stalled)


def test_a_reader_that_stops_is_dropped_and_can_resume_and_a_quiet_stream_stays(hub):
    hub.start(FLEET, 'patience = "2s"\nmax_connections = 3')
    owner = client(hub, hub.token)
    quiet = submit(owner, "painter").json()["id"]
    with owner.stream("GET", f"/api/v1/tasks/{quiet}/stream") as following, socket.socket() as slow:
        slow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        slow.settimeout(PATIENCE)
        slow.connect(("127.0.0.1", httpx.URL(hub.url).port))
        slow.sendall(head(hub, "GET /api/v1/stream?cursor=0"))
        tasks = [submit(owner, "painter", text="x" * (1 << 20)).json()["id"] for _ in range(12)]

        def has_room_for_two():
            with connect(hub) as one, connect(hub) as two:
                two.sendall(head(hub, "GET /healthz"))
                return one and b"200 OK" in two.recv(100)

        until(has_room_for_two, "the slow reader's connection to be closed")
        received = rest_of(slow)
        assert tasks[-1] not in received
        until(lambda: owner.post(f"/api/v1/tasks/{quiet}/cancel").is_success)
        assert dict(stream(following))["task"]["state"] == "canceled"

    # With the usual patience, so that the second reader may be slow too.
    hub.stop()
    owner = client(hub.start(FLEET), hub.token)
    cursor = received.partition("id: ")[2].split()[0]
    with owner.stream("GET", "/api/v1/stream", headers={"Last-Event-ID": cursor}) as resumed:
        seen = (event.get("task") for _, event in stream(resumed))
        assert all(task in seen for task in tasks)


@pytest.mark.usefixtures("on_sqlite")
def test_a_stream_that_is_left_unread_on_http2_is_given_up_alone(hub):
    hub.start(FLEET + "[callers]\nstreams = 1", 'patience = "3s"')
    token = make_key(hub, "acme")
    # The hub closes idle connections just as soon, so none is kept.
    caller, peer = client(hub, token, {"Connection": "close"}), h2.connection.H2Connection()
    task = submit(caller, "painter", text="x" * 200_000).json()["id"]

    def get(number, path):
        target = {":method": "GET", ":scheme": "http", ":authority": "localhost", ":path": path}
        peer.send_headers(number, [*target.items(), ("authorization", f"Bearer {token}")], True)

    def read_until(connection, kind, number):
        while True:
            connection.sendall(peer.data_to_send())
            received = connection.recv(1 << 16)
            assert received, "the whole connection was closed"
            for event in peer.receive_data(received):
                if isinstance(event, kind) and event.stream_id == number:
                    return event

    with connect(hub) as connection:
        peer.initiate_connection()
        peer.increment_flow_control_window(1 << 24)
        get(1, f"/api/v1/tasks/{task}/stream")
        read_until(connection, h2.events.ResponseReceived, 1)
        until(lambda: "result" in knock(caller).json(), "its one stream to be given back")
        get(3, "/healthz")
        read_until(connection, h2.events.StreamEnded, 3)
        peer.increment_flow_control_window(1 << 24, 1)
        read_until(connection, h2.events.StreamReset, 1)
