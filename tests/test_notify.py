"""Notifications: what they say, and that they arrive."""

import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from fleet import ASK, GATE, call, masked, shell, stranger_says, worker
from harness import PATIENCE, until

AGENTS = (
    shell("main", 'calls = ["main"]', 'doors = ["a2a"]')
    + shell("quiet", 'stall_after = "50ms"')
    + worker("absent")
    + worker("awaited", 'stall_after = "50ms"')
)


class Receiver(HTTPServer):
    """A webhook that answers with `status`. Its port refuses connections until `listen`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Recorder, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}/s3cret"
        self.status, self.requests, self.thread = 200, queue.Queue(), None

    def listen(self):
        self.server_activate()
        self.thread = threading.Thread(target=self.serve_forever, args=(0.02,))
        self.thread.start()

    def table(self, *settings, group="10ms"):
        return "\n".join(["[notify.ops]", f'url = "{self.url}"', f'group = "{group}"', *settings])

    def next(self, status=200):
        """The next request that got `status`, as its headers and its body."""
        while True:
            given, headers, body = self.requests.get(timeout=PATIENCE)
            if given == status:
                return headers, body

    def json(self, status=200):
        return json.loads(self.next(status)[1])


class Recorder(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["Content-Length"])), self.server.status
        self.server.requests.put((status, self.headers, body.decode()))
        self.send_response(status)
        self.end_headers()


@pytest.fixture
def deaf():
    with Receiver() as receiver:
        yield receiver
        if receiver.thread:
            receiver.shutdown()


@pytest.fixture
def receiver(deaf):
    deaf.listen()
    return deaf


def fail(hub):
    return hub.reach(hub.send("absent", deadline="1ms"), "failed")["id"]


def test_a_question_comes_with_the_command_that_answers_it(hub, receiver):
    hub.start(AGENTS + receiver.table('headers = { Authorization = "Bearer abc" }'))
    task = hub.send("main", ASK)
    headers, body = receiver.next()
    assert (headers["Content-Type"], headers["Authorization"]) == ("application/json", "Bearer abc")
    ids = {"t": task, "q": hub.get("/questions")[0]["id"], "n": json.loads(body)["id"]}
    link = json.loads(body)["notices"][0]["link"]
    assert link.startswith(f"{hub.url}/answer/")
    notice = {
        "kind": "question",
        "agent": "main",
        "task": "T",
        "question": "Q",
        "text": 'main (T) asks "Ink or oil?"',
        "command": "parlor answer Q ANSWER",
        "link": link,
    }
    assert json.loads(masked(body, **ids)) == {
        "id": "N",
        "text": f'main (T) asks "Ink or oil?"\n  parlor answer Q ANSWER\n  {link}',
        "questions": 1,
        "failures": 0,
        "stalls": 0,
        "notices": [notice],
    }
    hub.run(*json.loads(body)["notices"][0]["command"].split()[1:])
    hub.reach(task, "completed")


@pytest.mark.parametrize(
    "agent, script, kind, words",
    [
        ("main", "exit 9", "failure", "failed: the command exited with status 9"),
        ("quiet", GATE, "stall", "has reported no progress for TIME"),
        ("awaited", "", "stall", "has waited TIME for a worker"),
    ],
)
def test_failures_and_stalls_point_to_why(hub, receiver, agent, script, kind, words):
    hub.start(AGENTS + receiver.table())
    task = hub.send(agent, script)
    sent = receiver.json()
    assert masked(sent["text"], t=task) == f"{agent} (T) {words}\n  parlor why T"
    assert [(notice["kind"], notice["question"]) for notice in sent["notices"]] == [(kind, None)]


def test_nothing_is_sent_that_somebody_else_is_to_handle_or_that_was_not_wanted(hub, receiver):
    hub.start(AGENTS + receiver.table('on = ["question", "failure"]'))
    hub.reach(stranger_says(hub, "main", ASK)["result"]["task"]["id"], "question")
    hub.reach(hub.send("main", f"({call('main', 'exit 9')}); true"), "completed")
    hub.reach(hub.send("quiet", GATE), "silent")
    hub.run("cancel", hub.send("absent"))
    last = fail(hub)
    assert [notice["task"] for notice in receiver.json()["notices"]] == [last]


def test_a_storm_is_one_message(hub, receiver):
    hub.start(AGENTS + receiver.table(group="3s"))
    first = hub.send("absent")
    for _ in range(300):
        hub.send("absent", after=[first])
    hub.run("cancel", first)
    sent = receiver.json()
    assert (sent["failures"], len(sent["notices"])) == (300, 10)
    lines = sent["text"].splitlines()
    assert (lines[0], lines[-1]) == ("Parlor: 300 failures", "and 290 more")


def test_a_receiver_that_is_down_shows_in_why_and_hears_after_a_restart(hub, deaf):
    hub.start(AGENTS + deaf.table())
    first = fail(hub)
    [stall] = until(lambda: hub.json("why"), "the failed delivery")
    assert (stall["reason"], stall["agent"]) == ("notify", "ops")
    assert "refused" in stall["text"]
    assert "[notify.ops] cannot reach 127.0.0.1" in hub.run(*stall["command"].split()[1:]).stderr
    second = fail(hub)
    hub.stop()
    deaf.listen()
    hub.start()
    assert [deaf.json()["notices"][0]["task"] for _ in range(2)] == [first, second]
    until(lambda: hub.json("why") == [], "the stall to clear")
    assert "s3cret" not in stall["text"] + hub.log()


def test_a_refused_message_is_sent_again_unchanged(hub, receiver):
    receiver.status = 503
    hub.start(AGENTS + receiver.table())
    fail(hub)
    refused = receiver.json(503)
    until(lambda: "503" in hub.run("why").stdout, "the failed delivery")
    receiver.status = 200
    assert receiver.json() == refused


def test_what_was_still_being_gathered_survives_a_crash(hub, receiver):
    hub.start(AGENTS + receiver.table(group="3s"))
    task = fail(hub)
    hub.kill()
    hub.start()
    assert receiver.json()["notices"][0]["task"] == task


def test_slack_gets_an_agents_words_as_text_and_never_as_markup(hub, receiver):
    hub.start(AGENTS + receiver.table('format = "slack"'))
    hub.send("main", "parlor ask k '<!channel> *R&D*?'")
    sent = receiver.json()
    assert '"&lt;!channel&gt; *R&amp;D*?"' in sent.pop("text")
    assert sent == {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def test_plain_text_fits_an_ntfy_message_and_has_no_terminal_codes(hub, receiver):
    hub.start(AGENTS + receiver.table('format = "text"', 'headers = { Title = "P" }', group="3s"))
    question = "\x1b[2J" + "語" * 300
    hub.send(
        "main", "".join(f"parlor ask k{number} '{question}' &\n" for number in range(6)) + "wait"
    )
    headers, body = receiver.next()
    assert (headers["Content-Type"], headers["Title"]) == ("text/plain; charset=utf-8", "P")
    assert body.startswith("Parlor: 6 questions\n")
    assert body.endswith("\nand 3 more")
    assert len(body.encode()) <= 4_096
    assert "\x1b" not in body


def test_a_command_gets_the_json_and_the_text_and_is_tried_until_it_succeeds(hub):
    script = """
        #!/bin/sh
        [ -e open ] || { echo the pager is off >&2; exit 1; }
        printf '%s\\n' "$PARLOR_TEXT" > "$WHERE"
        cat >> notified
    """
    hub.write("page.sh", script)
    table = '[notify.pager]\ncommand = ["./page.sh"]\nenv = { WHERE = "text" }\ngroup = "0s"'
    hub.start(AGENTS + table)
    hub.send("main", "parlor ask k '$(touch ran)'")
    until(lambda: "the pager is off" in hub.run("why").stdout, "the failed delivery")
    hub.write("open", "")
    [line] = until(lambda: hub.lines("notified"), "the notification")
    assert json.loads(line)["text"].splitlines() == hub.lines("text")
    assert "$(touch ran)" in line
    assert not (hub.folder / "ran").exists()
