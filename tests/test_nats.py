"""The bus, with the real binary, a real nats-server and the libraries' scenario programs."""

import asyncio
import contextlib
import json
import random
import re
import signal
import socket
import socketserver
import subprocess
import sys
import threading
from datetime import datetime, timedelta, timezone

import nats as nats_py
import pytest
from harness import DEMO, PATIENCE, ROOT, until
from scenarios.conftest import AGENTS, Fleet
from services import Nats

PASSWORD, ENCODED = "s3cret/p@ss", "s3cret%2Fp%40ss"
STREAM = {"name": "ALL", "subjects": ["parlor.events.>"], "discard": "new"}


class ConfiguredNats(Nats):
    def __init__(self, folder, config):
        super().__init__(folder)
        (folder / "nats.conf").write_text(f"listen: 127.0.0.1:{self.port}\n{config}")

    def start(self):
        log = self.folder / "log"
        with log.open("w") as output:
            argv = ["nats-server", "-js", "-sd", ".", "-c", "nats.conf"]
            self.process = subprocess.Popen(argv, cwd=self.folder, stderr=output)
        until(lambda: "is ready" in log.read_text() or self.process.poll(), "NATS to start")
        assert self.process.poll() is None, log.read_text()
        return self

    def login(self, user, password=ENCODED):
        return self.url.replace("//", f"//{user}:{password}@")


@pytest.fixture
def nats_with(tmp_path_factory):
    with contextlib.ExitStack() as servers:

        def start(config):
            server = ConfiguredNats(tmp_path_factory.mktemp("nats"), config).start()
            servers.callback(server.kill)
            return server

        yield start


def documented_permissions():
    manual = (ROOT / "docs/nats.md").read_text()
    return re.sub(r"\$\w+", f'"{PASSWORD}"', re.search(r"authorization \{.*?\n\}", manual, re.S)[0])


class BusFleet(Fleet):
    """Its workers know only the bus."""

    def up(self, url, server=""):
        self.url = url
        return super().up(server=f'bus = "{url}"\n{server}')

    def worker(self, url=None, token=None, version="1", **env):
        env |= {"PARLOR_URL": url or self.url, "PARLOR_TOKEN": token or self.hub.token}
        return super().worker(version=version, env=env)

    def finish_in_one_turn(self, task):
        self.open_gate()
        assert self.result(task) == "one two from 1"
        assert self.marks() == ["top", "one", "two"]
        assert len(self.hub.events(task, "turn_started")) == 1


@pytest.fixture(params=["python", "rust"])
def fleet(hub, request):
    yield BusFleet(hub, request.param)
    for log in sorted(hub.folder.glob("program-*.log")):
        print(f"{log.name}:\n{log.read_text()[-4000:]}")


def on_bus(url, action):
    async def visit():
        async with await nats_py.connect(url, allow_reconnect=False) as client:
            return await asyncio.wait_for(action(client), PATIENCE)

    return asyncio.run(visit())


def test_a_hand_off_with_a_question(fleet, nats):
    fleet.up(nats.url)
    worker = fleet.worker()
    task = fleet.send("call helper paint")
    fleet.reply(task, "Ink or oil?", "oil")
    assert fleet.result(task) == "got sketch in oil"
    assert fleet.marks() == ["sketch"]
    worker.terminate()
    assert worker.wait(PATIENCE) == 0


def test_files_and_frames_larger_than_max_payload_come_and_go(fleet, hub, nats_with):
    fleet.up(nats_with("max_payload: 8192").url, 'bus_prefix = "team.a"')
    fleet.worker(f"{fleet.url}/team.a")
    content = random.Random(1).randbytes(12_000_000)
    part = {"blob": hub.http.post("/blobs", content=content).json(), "name": "a.bin"}
    artifacts = {a["name"]: a["parts"] for a in fleet.run("files", parts=[part])["artifacts"]}
    [copy] = artifacts["result"]
    assert hub.http.get(f"/blobs/{copy['blob']['id']}").content[::-1] == content
    text = "é" * 400_000
    assert fleet.run(f"echo {text}")["text"] == text
    assert fleet.run("stream")["text"].endswith(" 1998 1999")


@pytest.mark.usefixtures("on_sqlite")
def test_a_wrong_token_stops_the_worker(fleet, nats):
    fleet.up(nats.url)
    worker = fleet.worker(token="wrong")
    assert worker.wait(PATIENCE) != 0
    assert "not valid" in worker.said() and "PARLOR_TOKEN" in worker.said()
    assert fleet.workers() == []


def test_a_turn_outlives_nats(fleet, hub, nats):
    fleet.up(nats.url, 'lease = "10m"')
    fleet.worker()
    task = fleet.at_gate()
    nats.kill()
    until(lambda: not fleet.workers(), "the hub to miss NATS")
    hub.run("why", task)
    queued = fleet.send("echo later")
    hub.reach(queued, "no_worker")
    fleet.open_gate()
    nats.start()
    fleet.finish_in_one_turn(task)
    assert fleet.result(queued) == "later"


def test_an_outage_longer_than_the_lease_keeps_the_saved_steps(fleet, hub, nats):
    fleet.up(nats.url, 'lease = "3s"')
    fleet.worker()
    task = fleet.at_gate()
    nats.kill()
    hub.reach(task, "no_worker")
    nats.start()
    fleet.until_marked("two", 2)
    fleet.open_gate()
    assert fleet.result(task) == "one two from 1"
    assert fleet.marks().count("one") == 1


def test_a_turn_outlives_the_hub(fleet, hub, nats):
    fleet.up(nats.url, 'lease = "10m"')
    worker = fleet.worker()
    task = fleet.at_gate()
    hub.kill()
    until(lambda: "no hub answers" in worker.said(), "the worker to miss the hub")
    fleet.open_gate()
    hub.start()
    fleet.finish_in_one_turn(task)


def test_a_killed_worker_is_replaced_long_before_its_lease_ends(fleet, nats):
    fleet.up(nats.url, 'lease = "10m"')
    first = fleet.worker()
    task = fleet.at_gate()
    first.kill()
    fleet.open_gate()
    fleet.worker(version="2")
    assert fleet.result(task) == "one two from 2"
    assert fleet.marks().count("one") == 1


def test_a_frozen_worker_loses_its_turn_and_comes_back(fleet, hub, nats):
    fleet.up(nats.url, 'lease = "3s"')
    worker = fleet.worker()
    task = fleet.at_gate()
    worker.send_signal(signal.SIGSTOP)
    hub.reach(task, "no_worker")
    worker.send_signal(signal.SIGCONT)
    fleet.until_marked("stopped")
    fleet.open_gate()
    assert fleet.result(task) == "one two from 1"


@pytest.mark.usefixtures("on_sqlite")
def test_a_blocked_handler_keeps_its_lease(fleet, hub, nats):
    fleet.up(nats.url, 'lease = "6s"')
    worker = fleet.worker()
    until(fleet.workers, "the worker")
    task = fleet.send("block")
    fleet.until_marked("blocking")
    # A timer on the board shows that more than a lease has gone by.
    deadline = datetime.now(timezone.utc) + timedelta(seconds=8)
    hub.reach(hub.send("absent", "tick", deadline=deadline.isoformat()), "failed")
    fleet.open_gate()
    assert fleet.result(task) == "unblocked"
    assert len(hub.events(task, "turn_started")) == 1, worker.said()


@contextlib.contextmanager
def losing_once(nats, needle):
    """A way to NATS that loses the first message with `needle` in it."""
    lost = threading.Event()

    def relay(source, target):
        with contextlib.suppress(OSError), source.makefile("rb") as incoming:
            for message in incoming:
                if message.startswith((b"PUB", b"HPUB", b"MSG", b"HMSG")):
                    message += incoming.read(int(message.split()[-1]) + 2)
                if needle in message and not lost.is_set():
                    lost.set()
                else:
                    target.sendall(message)
            target.shutdown(socket.SHUT_WR)

    def serve(client, *_):
        with socket.create_connection(("127.0.0.1", nats.port)) as server:
            threading.Thread(target=relay, args=(server, client), daemon=True).start()
            relay(client, server)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), serve) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"nats://127.0.0.1:{proxy.server_address[1]}"
        proxy.shutdown()
    assert lost.is_set()


@pytest.mark.parametrize("frame", ["report", "reply"])
@pytest.mark.usefixtures("on_sqlite")
def test_a_lost_message_is_noticed_and_made_good(fleet, hub, nats, frame):
    fleet.up(nats.url, 'lease = "10m"')
    with losing_once(nats, f'"type":"{frame}"'.encode()) as url:
        worker = fleet.worker(url)
        task = fleet.at_gate()
        if frame == "report":
            fleet.finish_in_one_turn(task)
        else:
            fleet.open_gate()
            assert fleet.result(task) == "one two from 1"
            assert "lost a message" in worker.said()
            assert fleet.marks().count("one") == 1


@pytest.mark.usefixtures("on_sqlite")
def test_the_documented_permissions_are_enough_and_no_password_is_shown(fleet, hub, nats_with):
    server = nats_with(documented_permissions())
    server.kill()
    fleet.up(server.login("hub"))
    until(lambda: "cannot be reached" in hub.log(), "the hub to say that NATS is down")
    server.start()
    refused = fleet.worker(server.login("painters", "s3cret-but-wrong"))
    until(lambda: "authorization" in refused.said().lower(), "the refusal")
    denied = fleet.worker(server.login("audit"))
    until(lambda: "permissions" in denied.said().lower(), "the denial")
    worker = fleet.worker(server.login("painters"))
    part = {"blob": hub.http.post("/blobs", content=bytes(1_000_000)).json(), "name": "a"}
    fleet.run("files", parts=[part])
    assert "refused something" not in hub.log()
    assert "s3cret" not in hub.log() + refused.said() + denied.said() + worker.said()


@pytest.mark.usefixtures("on_sqlite")
def test_tls_is_used_and_its_certificate_is_checked(fleet, hub, nats_with):
    def certificate(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        assert hub.spawn("openssl", "req", "-x509", *key, *files, *options).wait() == 0
        return hub.folder / name

    authority = certificate("ca", "-addext", "keyUsage=keyCertSign")
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    own = certificate("nats", "-CA", "ca.pem", "-CAkey", "ca.key", *names)
    server = nats_with(f'tls {{cert_file: "{own}.pem", key_file: "{own}.key"}}')
    trust = {"SSL_CERT_FILE": f"{authority}.pem"}
    fleet.url = server.url.replace("nats:", "tls:")
    hub.start(AGENTS.format(main=""), f'bus = "{fleet.url}"', env=trust)
    wary = fleet.worker()
    until(lambda: "certificate" in wary.said().lower(), "the certificate to be refused")
    fleet.worker(**trust)
    assert fleet.run("echo safe")["text"] == "safe"


@pytest.mark.usefixtures("on_sqlite")
def test_a_client_is_told_that_the_bus_is_for_workers(fleet, nats):
    env = {"PARLOR_URL": nats.url.replace("//", "//ann:s3cret@"), "PARLOR_TOKEN": "any"}
    client = fleet.spawn("client", "inbox", env=env)
    assert client.wait(PATIENCE) != 0
    assert "Only workers" in client.said() and "s3cret" not in client.said()


@pytest.mark.usefixtures("on_sqlite")
def test_python_names_the_missing_extra(hub, nats):
    program = (
        "import sys, parlor; sys.modules['nats'] = None; "
        f"parlor.run(parlor.agent('a')(print), url='{nats.url}', token='any')"
    )
    assert hub.spawn(sys.executable, "-c", program, log="out").wait(PATIENCE) == 1
    assert "pip install nats-py" in hub.lines("out")[-1]


async def has_a_hub(client):
    """With nobody to take a request, the server itself replies with a status."""
    inbox = await client.subscribe("parlor.worker._.probe")
    await client.publish("parlor.connect", b"{}", inbox.subject)
    return "Status" not in (await inbox.next_msg(PATIENCE)).headers


def test_a_request_needs_a_token_and_a_workers_inbox(hub, nats):
    hub.start(DEMO, f'bus = "{nats.url}"')
    until(lambda: on_bus(nats.url, has_a_hub), "the hub to subscribe")
    blob = hub.http.post("/blobs", content=b"private").json()["id"]

    async def ask(client):
        elsewhere, codes = await client.subscribe("parlor.events.>"), []
        await client.publish("parlor.connect", b"{}", "parlor.events.a.ended")
        for number, request in enumerate([
            {"token": "wrong", "open": "download", "blob": blob},
            {"token": "wrong\n", "open": "upload"},
            {"open": "work"},
            {"token": hub.token, "open": "download", "blob": "../hub.json"},
            {"token": hub.post("/keys", name="caller")["token"], "open": "download", "blob": blob},
        ]):  # fmt: skip
            inbox = await client.subscribe(f"parlor.worker._.{number}")
            await client.publish("parlor.connect", json.dumps(request).encode(), inbox.subject)
            body = b""
            while "Parlor-Close" not in (message := await inbox.next_msg(PATIENCE)).headers:
                body += message.data
            codes.append(json.loads(body)["error"]["code"])
        return codes, elsewhere.pending_msgs

    refusals = ["unauthorized", "unauthorized", "invalid", "not_found", "forbidden"]
    assert on_bus(nats.url, ask) == (refusals, 0)


def add_stream(url, **limits):
    on_bus(url, lambda client: client.jetstream().add_stream(**STREAM, **limits))


def kept(url):
    async def read(client):
        streams = client.jetstream()
        count = (await streams.stream_info("ALL")).state.messages
        return [await streams.get_msg("ALL", seq + 1) for seq in range(count)]

    return on_bus(url, read)


def test_a_stream_holds_every_event_once_across_outages(hub, nats):
    add_stream(nats.url)
    config = '[agents.say]\nkind = "command"\ncommand = ["cat"]'
    hub.start(config, f'bus = "{nats.url}"')
    tasks = []

    def work():
        tasks.extend(hub.send("say", f"word {n}") for n in range(5))

    def settle():
        return [event for task in tasks for event in hub.events(hub.reach(task, "completed")["id"])]

    work()
    until(lambda: kept(nats.url), "the first event")
    # The server takes these into its socket, and dies before it has read them.
    nats.process.send_signal(signal.SIGSTOP)
    work()
    settle()
    nats.kill()
    work()
    settle()
    hub.kill()
    hub.start()
    work()
    nats.start()
    work()
    events = {f"{event['task']}:{event['seq']}": event | {"agent": "say"} for event in settle()}
    until(lambda: len(kept(nats.url)) >= len(events), "every event")
    messages = kept(nats.url)
    assert len(messages) == len(events)
    assert {m.headers["Nats-Msg-Id"]: json.loads(m.data) for m in messages} == events
    assert all(m.subject == f"parlor.events.say.{json.loads(m.data)['kind']}" for m in messages)
    for task in tasks:
        order = [json.loads(m.data)["seq"] for m in messages if json.loads(m.data)["task"] == task]
        assert order == sorted(order)


def test_events_wait_for_a_full_stream_but_not_for_one_that_can_never_fit(hub, nats):
    add_stream(nats.url, max_msgs=1, max_msg_size=2000)
    hub.start('[agents.idle]\nkind = "worker"', f'bus = "{nats.url}"')
    first = hub.send("idle", "first")
    hub.post(f"/tasks/{first}/cancel")
    until(lambda: "refused an event" in hub.log(), "the stream to be full")
    hub.send("idle", "x" * 3000)
    last = hub.send("idle", "last")
    on_bus(nats.url, lambda client: client.jetstream().update_stream(**STREAM, max_msg_size=2000))
    until(lambda: len(kept(nats.url)) == 3, "the stream to catch up")
    ids = {message.headers["Nats-Msg-Id"] for message in kept(nats.url)}
    assert ids == {f"{first}:1", f"{first}:2", f"{last}:1"}
    assert "without it" not in hub.log()


def test_a_plain_subscriber_gets_an_oversized_event_without_its_parts(hub, nats_with):
    server = nats_with("max_payload: 4096")
    hub.start('[agents.idle]\nkind = "worker"', f'bus = "{server.url}"')

    async def listen(client):
        events = await client.subscribe("parlor.events.idle.submitted")
        await client.flush()
        hub.send("idle", "x" * 10_000), hub.send("idle", "small")
        return await events.next_msg(PATIENCE), await events.next_msg(PATIENCE)

    large, small = on_bus(server.url, listen)
    assert large.headers["Parlor-Truncated"] == "1" and "parts" not in json.loads(large.data)
    assert "Parlor-Truncated" not in small.headers
    assert json.loads(small.data)["parts"] == [{"text": "small"}]


@pytest.mark.usefixtures("on_sqlite")
def test_a_node_announces_its_commits(hub, nats, shared_postgres):
    hub.board = shared_postgres.database()
    hub.start(DEMO, f'bus = "{nats.url}"')
    until(lambda: "Connected to NATS" in hub.log(), "the hub to connect")

    async def listen(client):
        pings = await client.subscribe("parlor.wake")
        await client.flush()
        hub.send("summarizer", "Some words.")
        return await pings.next_msg(PATIENCE)

    assert on_bus(nats.url, listen).data


@pytest.mark.parametrize(
    ("server", "advice"),
    [
        ('bus = "nats://ann:s3cret/x@127.0.0.1"', "percent-encode"),
        ('bus = "nats://ann:s3cret@127.0.0.1:1"\nbus_prefix = "a.>"', "letters, digits"),
    ],
)
@pytest.mark.usefixtures("on_sqlite")
def test_a_malformed_setting_stops_the_hub_and_shows_no_password(hub, server, advice):
    hub.configure(DEMO, server)
    assert hub.spawn(hub.binary, "up", log="hub.log").wait(PATIENCE) != 0
    assert advice in hub.log() and "s3cret" not in hub.log()
