"""The worker protocol, spoken frame by frame."""

import contextlib
import json

import pytest
from harness import DEMO, PATIENCE, until
from shell_agents import start_script
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

CONFIG = DEMO + '[agents.painter]\nkind = "worker"\n'
# These workers send no heartbeats.
LONG_LEASE = 'lease = "1h"\nmax_body = "64KiB"'
HELLO = {"type": "hello", "protocol": 1, "agent": "painter", "slots": 1, "name": "raw"}


class Line:
    def __init__(self, socket):
        self.socket = socket

    def send(self, frame):
        self.socket.send(json.dumps(frame) if isinstance(frame, dict) else frame)
        return self

    def expect(self, kind):
        frame = json.loads(self.socket.recv(PATIENCE))
        assert frame["type"] == kind, frame
        return frame

    def hello(self, **changes):
        self.welcome = self.send(HELLO | changes).expect("welcome")
        return self

    def report(self, turn, seq, op, **fields):
        place = {"task": turn["task"], "turn": turn["turn"], "seq": seq}
        return self.send({"type": "report", **place, "report": {"op": op, **fields}})

    def reply(self, *args, **fields):
        return self.report(*args, **fields).expect("reply")["reply"]

    def assert_idle(self):
        """Nothing was on its way before the answer to a heartbeat."""
        self.send({"type": "heartbeat"}).expect("heartbeat")

    def farewell(self):
        """The error with which the hub closes the connection."""
        error = self.expect("error")["error"]
        with pytest.raises(ConnectionClosed):
            self.socket.recv(PATIENCE)
        return error


@pytest.fixture
def dial(hub):
    with contextlib.ExitStack() as sockets:

        def dial(token=None, **options):
            url = f"ws{hub.url.removeprefix('http')}/api/v1/work"
            headers = {"Authorization": f"Bearer {token or hub.token}"}
            socket = connect(
                url, additional_headers=headers, proxy=None, close_timeout=0.1, **options
            )
            return Line(sockets.enter_context(socket))

        yield dial


@pytest.fixture
def painter(hub, dial):
    hub.start(CONFIG, LONG_LEASE)
    return dial().hello()


def reference(turn):
    return {"task": turn["task"], "turn": turn["turn"]}


def test_a_task_from_hello_to_result(hub, painter):
    assert painter.welcome["max_frame_bytes"] == 65_536
    task = hub.send("painter", "a fox")
    turn = painter.expect("turn")
    assert (turn["task"], turn["turn"], turn["parts"]) == (task, 1, [{"text": "a fox"}])
    question = {"key": "style", "text": "Ink or oil?", "a_later_field": 1}
    painter.report(turn, 1, "step", key="sketch", value=[1]).report(turn, 2, "ask", **question)
    painter.report(turn, 3, "suspend")
    replies = [painter.expect("reply") for _ in range(3)]
    statuses = [(reply["seq"], reply["reply"]["status"]) for reply in replies]
    assert statuses == [(1, "ok"), (2, "pending"), (3, "ok")]

    hub.answer(task, "ink")
    turn = painter.expect("turn")
    assert (turn["turn"], turn["attempt"], turn["steps"]) == (2, 1, {"sketch": [1]})
    assert painter.reply(turn, 1, "ask", **question)["answer"]["text"] == "ink"
    assert painter.reply(turn, 2, "complete", result=[{"text": "done"}]) == {"status": "ok"}
    assert hub.task(task)["text"] == "done"


def test_a_wrong_token_or_a_web_page_gets_no_socket(hub, dial, painter):
    for options, status in [({"token": "wrong"}, 401), ({"origin": "https://evil.example"}, 403)]:
        with pytest.raises(InvalidStatus) as refused:
            dial(**options)
        assert refused.value.response.status_code == status


def test_a_hello_that_cannot_be_accepted_says_what_to_change(dial, painter):
    for hello, code, words in [
        (HELLO | {"agent": "paintr"}, "unknown_agent", "`painter`"),
        (HELLO | {"agent": "summarizer"}, "forbidden", "worker"),
        (HELLO | {"slots": 0}, "forbidden", "slots"),
        ({"type": "greeting", "protocol": 2}, "unsupported_version", "version 1"),
        ({"type": "heartbeat"}, "invalid", "hello"),
    ]:
        error = dial().send(hello).farewell()
        assert error["code"] == code
        assert words in json.dumps(error)


def test_a_worker_that_parlor_starts_can_serve_only_its_own_agent(hub, dial):
    start_script(hub, 'echo "$PARLOR_TOKEN" > token; sleep 600', CONFIG, kind="worker")
    [token] = until(lambda: hub.lines("token"))
    dial(token).hello(agent="script")
    assert dial(token).send(HELLO).farewell()["code"] == "forbidden"
    assert hub.http.get("/tasks", headers={"Authorization": f"Bearer {token}"}).status_code == 403


def test_a_bad_frame_closes_that_connection_only(hub, dial, painter):
    task = hub.send("painter")
    turn = painter.expect("turn")
    report = {"type": "report", **reference(turn), "seq": 1, "report": {"op": "abandon"}}
    frames = [
        ("{", "invalid"),
        ("", "invalid"),
        ("null", "invalid"),
        (b"\xff\x00", "invalid"),
        ("[" * 10_000, "invalid"),
        (HELLO, "invalid"),
        ({"type": "dance"}, "invalid"),
        (report | {"task": "nonsense"}, "invalid"),
        (report | {"seq": -1}, "invalid"),
        (report | {"report": {"op": "step"}}, "invalid"),
        (" " * 65_537, "limit"),
        ([" " * 40_000] * 2, "limit"),
    ]
    lines = [dial().hello().send(frame) for frame, _ in frames]
    assert [line.farewell()["code"] for line in lines] == [code for _, code in frames]
    garbled = dial().hello()
    garbled.socket.socket.sendall(b"\xff" * 64)
    assert garbled.farewell()["code"] == "invalid"
    assert painter.reply(turn, 1, "complete") == {"status": "ok"}
    assert hub.reach(task, "completed")["turns"] == 1


def test_a_bad_report_is_refused_and_the_turn_goes_on(hub, painter):
    hub.send("painter")
    turn = painter.expect("turn")
    for seq, (code, op, fields) in enumerate(
        [
            ("invalid", "step", {"key": "", "value": 1}),
            ("invalid", "usage", {"cost": -1}),
            ("invalid", "ask", {"key": "a", "text": "?", "approval": True, "choices": ["a"]}),
            ("invalid", "wait", {"keys": ["never started"]}),
            ("forbidden", "start", {"key": "a", "agent": "summarizer", "parts": []}),
            ("not_found", "artifact", {"name": "a", "parts": [{"blob": {"id": "x", "size": 1}}]}),
        ],
        start=1,
    ):
        assert painter.reply(turn, seq, op, **fields)["error"]["code"] == code
    assert painter.reply(turn, 9, "complete") == {"status": "ok"}


def test_extreme_numbers_harm_nothing(hub, painter):
    most = 2**64 - 1
    task = hub.send("painter")
    turn = painter.expect("turn")
    for seq in (1, 2):
        assert painter.reply(turn, seq, "usage", tokens=most, cost=1e308) == {"status": "ok"}
    assert painter.reply(turn, 3, "ask", key="a", text="?", timeout_ms=most)["status"] == "pending"
    assert painter.reply(turn, 4, "sleep", key="b", ms=most)["status"] == "pending"
    assert painter.reply(turn, most, "suspend") == {"status": "ok"}
    assert hub.task(task)["state"] == "waiting"
    assert hub.events(task) and hub.get(f"/tasks/{task}/why")


def test_a_result_that_cannot_be_stored_fails_the_task(hub, painter):
    task = hub.send("painter")
    lost = [{"blob": {"id": "0" * 64, "size": 1}}]
    assert painter.reply(painter.expect("turn"), 1, "complete", result=lost)["status"] == "refused"
    assert "no blob" in hub.reach(task, "failed")["error"]["message"]


def test_only_the_holder_of_the_current_turn_may_report(hub, dial, painter):
    task = hub.send("painter")
    first = painter.expect("turn")
    assert (
        dial().hello().send({"type": "drain"}).reply(first, 1, "fail")["error"]["code"] == "stale"
    )
    painter.report(first, 1, "abandon")
    frames = [json.loads(painter.socket.recv(PATIENCE)) for _ in range(2)]
    [second] = [frame for frame in frames if frame["type"] == "turn"]
    assert (second["turn"], second["attempt"]) == (2, 1)
    assert painter.reply(first, 2, "complete")["error"]["code"] == "stale"
    assert hub.task(task)["state"] == "running"


def test_slots_are_never_exceeded_and_a_cancel_frees_one(hub, painter):
    first, second = hub.send("painter"), hub.send("painter")
    assert painter.expect("turn")["task"] == first
    hub.reach(second, "capacity")
    painter.assert_idle()
    hub.post(f"/tasks/{first}/cancel")
    assert painter.expect("stop")["task"] == first
    assert painter.expect("turn")["task"] == second


def test_a_closed_connection_frees_its_turn_long_before_the_lease(hub, dial, painter):
    hub.send("painter")
    lost = painter.expect("turn")
    painter.reply(lost, 1, "step", key="sketch", value=1)
    painter.socket.close()
    turn = dial().hello().expect("turn")
    assert (turn["turn"], turn["attempt"], turn["steps"]) == (2, 2, {"sketch": 1})
    assert dial().hello(reclaim=[reference(lost)]).welcome["reclaimed"] == []


def test_after_a_restart_a_turn_is_reclaimed_and_no_report_counts_twice(hub, dial, painter):
    task = hub.send("painter")
    turn = painter.expect("turn")

    def report_all(line):
        assert line.reply(turn, 1, "stream", name="draft", text="once") == {"status": "ok"}
        assert line.reply(turn, 2, "usage", tokens=5) == {"status": "ok"}

    report_all(painter)
    hub.kill()
    hub.start()
    again = dial().hello(reclaim=[reference(turn), {"task": "nonsense", "turn": 1}])
    assert again.welcome["reclaimed"] == [reference(turn)]
    report_all(again)
    again.reply(turn, 3, "complete")
    done = hub.reach(task, "completed")
    assert (done["turns"], done["text"], done["usage"]["tokens"]) == (1, "once", 5)


def test_a_worker_that_does_not_return_after_a_restart_costs_no_attempt(hub, dial, painter):
    task = hub.send("painter")
    painter.expect("turn")
    hub.kill()
    hub.start(CONFIG + "attempts = 1", 'lease = "300ms"')
    hub.reach(task, "no_worker")
    assert not hub.events(task, "crashed")


def test_a_silent_worker_is_dropped(hub, dial):
    hub.start(CONFIG, 'lease = "300ms"')
    assert "heartbeat" in dial().hello().farewell()["message"]


def test_a_hub_that_stops_says_so(hub, painter):
    hub.process.terminate()
    assert painter.farewell()["code"] == "unavailable"
