"""Refusals, and peers that a real hub or a real library would not be."""

import contextlib
import json
import queue
import threading

import pytest
from harness import PATIENCE, until
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

WELCOME = {"protocol": 1, "heartbeat_ms": 60_000, "lease_ms": 180_000, "max_frame_bytes": 1 << 20}
TURN = {"task": "t1", "turn": 1}
EMPTY = {"metadata": {}, "history": [], "after": [], "steps": {}, "slept": []}


class Peer:
    def __init__(self, socket):
        self.socket = socket

    def say(self, type, **fields):
        self.socket.send(json.dumps({"type": type, **fields}))

    def hear(self, type):
        while (frame := json.loads(self.socket.recv(PATIENCE)))["type"] == "heartbeat":
            pass
        assert frame["type"] == type, frame
        return frame

    def give_turn(self, text, **more):
        who = {"agent": "main", "thread": "th", "caller": {"kind": "person", "name": "owner"}}
        self.say("turn", **TURN | who | EMPTY | more, attempt=1, parts=[{"text": text}])

    def reply(self, report, **reply):
        self.say("reply", **TURN, seq=report["seq"], reply=reply)


@pytest.fixture
def scripted(fleet):
    """A worker that dials a scripted hub, and a function that takes its next connection."""
    peers, done = queue.Queue(), threading.Event()

    def accept(socket):
        peers.put(Peer(socket))
        done.wait()

    with serve(accept, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.socket.getsockname()[1]}"
        worker = fleet.worker(agents=["main"], env={"PARLOR_URL": url, "PARLOR_TOKEN": "key"})
        yield worker, lambda: peers.get(timeout=PATIENCE)
        worker.kill()
        done.set()


def test_a_wrong_token_or_agent_stops_the_worker_and_says_what_to_change(fleet, hub):
    fleet.up()
    wrong_token = fleet.worker(env={"PARLOR_URL": hub.url, "PARLOR_TOKEN": "wrong"})
    wrong_name = fleet.worker(agents=["mian"])
    assert wrong_token.wait(PATIENCE) != 0
    assert "PARLOR_TOKEN" in wrong_token.said()
    assert wrong_name.wait(PATIENCE) != 0
    assert "`mian`" in wrong_name.said()
    assert "`main`" in wrong_name.said()


def test_an_unsupported_version_stops_the_worker(scripted):
    worker, accept = scripted
    peer = accept()
    assert peer.hear("hello")["protocol"] == 1
    error = {"code": "unsupported_version", "message": "Speak 2.", "hint": "Upgrade the library."}
    peer.say("error", error=error)
    peer.socket.close()
    assert worker.wait(PATIENCE) != 0
    assert "Speak 2." in worker.said()
    assert "Upgrade the library." in worker.said()


def test_unanswered_reports_are_sent_again_and_a_stale_one_cancels_the_handler(fleet, scripted):
    _, accept = scripted
    peer = accept()
    peer.hear("hello")
    peer.say("welcome", **WELCOME, reclaimed=[], novelty=1)
    peer.say("from_a_later_release")
    peer.give_turn("steps", novelty=1)
    peer.reply(peer.hear("report"), status="ok")
    progress = peer.hear("report")
    assert (progress["seq"], progress["report"]["op"]) == (2, "progress")
    fleet.until_marked("two")
    peer.socket.close()

    peer = accept()
    assert peer.hear("hello")["reclaim"] == [TURN]
    peer.say("welcome", **WELCOME, reclaimed=[TURN])
    assert peer.hear("report") == progress
    peer.reply(progress, status="refused", error={"code": "stale", "message": "It is over."})
    fleet.until_marked("stopped")
    peer.give_turn("echo next", task="t2")
    assert peer.hear("report")["task"] == "t2"


@pytest.mark.parametrize("fleet", ["python", "typescript"], indirect=True)
def test_a_result_is_offered_again_while_the_hub_cannot_write(scripted):
    _, accept = scripted
    peer = accept()
    peer.hear("hello")
    peer.say("welcome", **WELCOME, reclaimed=[])
    peer.give_turn("echo kept")
    first = peer.hear("report")
    peer.reply(first, status="refused", error={"code": "unavailable", "message": "Disk full."})
    assert peer.hear("report")["report"] == first["report"]


def test_a_silent_hub_is_dialled_again_and_a_turn_it_took_back_is_cancelled(fleet, scripted):
    _, accept = scripted
    peer = accept()
    peer.hear("hello")
    peer.say("welcome", **WELCOME | {"heartbeat_ms": 200, "lease_ms": 1000}, reclaimed=[])
    peer.give_turn("steps", steps={"one": "one"})
    fleet.until_marked("two")

    peer = accept()
    assert peer.hear("hello")["reclaim"] == [TURN]
    peer.say("welcome", **WELCOME, reclaimed=[])
    fleet.until_marked("stopped")
    assert fleet.marks() == ["top", "two", "stopped"]


def test_a_bad_frame_or_a_stale_report_from_another_worker_harms_nobody(fleet, hub):
    fleet.start(server='max_body = "1MiB"')
    task = fleet.at_gate()
    until(lambda: hub.events(task, "progress"), "the progress")

    @contextlib.contextmanager
    def other_worker():
        url, key = f"ws{hub.url[4:]}/api/v1/work", {"Authorization": f"Bearer {hub.token}"}
        with connect(url, additional_headers=key, proxy=None) as socket:
            peer = Peer(socket)
            peer.say("hello", protocol=1, agent="main", slots=1, name="other")
            peer.hear("welcome")
            yield peer

    for frame in ("{broken", '{"type": "report"}', "[" * 100 + "]" * 100, "x" * 2_000_000):
        with other_worker() as peer, pytest.raises(ConnectionClosed):
            peer.socket.send(frame)
            assert peer.hear("error")["error"]["code"] in ("invalid", "limit")
            peer.socket.recv(PATIENCE)
    with other_worker() as peer:
        peer.say("report", task=task, turn=0, seq=1, report={"op": "complete"})
        assert peer.hear("reply")["reply"]["error"]["code"] == "stale"

    fleet.open_gate()
    assert fleet.result(task) == "one two from 1"
    assert hub.task(task)["turns"] == 1
