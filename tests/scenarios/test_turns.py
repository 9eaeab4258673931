"""What a handler is given, what it reports, and the ways in which it ends."""

import base64
import random

import httpx


def test_a_handler_sees_its_request_and_returns_text_json_or_nothing(fleet, hub):
    fleet.start()
    first = fleet.run("echo héllo \u2028 \U0001f3a8", thread="chat")
    assert first["text"] == "héllo \u2028 \U0001f3a8"
    assert "artifacts" not in fleet.run("nothing")

    more = {"parts": [{"data": {"n": [1, 2.5, None]}}], "metadata": {"tag": "x"}}
    task = fleet.send("describe me", thread="chat", after=[first["id"]], **more)
    assert fleet.data(task) == {
        "id": task,
        "thread": first["thread"],
        "turn": 1,
        "attempt": 1,
        "caller": "person",
        "text": "describe me",
        "data": {"n": [1, 2.5, None]},
        "metadata": {"tag": "x"},
        "parts": 2,
        "history": [f"caller: echo {first['text']}", f"agent: {first['text']}"],
        "after": [first["text"]],
        "key": f"{task}:pay",
    }


def test_a_handler_knows_its_message_asks_for_a_sign_in_and_replies_in_words(fleet, hub):
    fleet.start(main='doors = ["a2a"]')
    message = {"messageId": "m1", "role": "ROLE_USER", "parts": [{"text": "signin"}]}
    request = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
    sent = httpx.post(f"{hub.url}/agents/main/", json=request, timeout=None)
    task = sent.json()["result"]["task"]["id"]
    assert [question["auth"] for question in hub.json("inbox")] == [True]
    hub.answer(task, "done")
    done = hub.reach(task, "completed")
    assert (done["message"], done["text"], done.get("artifacts")) == ("Welcome, m1.",) * 2 + (None,)


def test_steps_progress_and_logs_are_recorded_in_order(fleet, hub):
    fleet.start()
    fleet.open_gate()
    task = fleet.send("steps")
    assert fleet.result(task) == "one two from 1"
    events = [e for e in hub.events(task) if e["kind"] in ("step", "progress", "log")]
    assert [e.get("key", e["text"]) for e in events] == ["one", "halfway", "two", "nearly there"]
    assert hub.events(task, "turn_started")[0]["worker"]["version"] == "1"


def test_a_handler_can_fail_reject_or_retry(fleet):
    fleet.start()
    failed = fleet.run("fail no paint left", "failed")
    assert (failed["message"], failed["turns"]) == ("no paint left", 1)
    assert fleet.run("reject not my job", "rejected")["message"] == "not my job"
    assert fleet.run("retry")["text"] == "attempt 2"


def test_misuse_fails_at_once_and_names_the_key(fleet):
    fleet.start(server='max_body = "1MiB"')
    bystander = fleet.at_gate()
    for scenario, key in [("twice", "same"), ("unjson", "odd"), ("huge", "big")]:
        task = fleet.run(scenario, "failed")
        assert key in task["error"]["message"]
        assert task["turns"] == 1
    fleet.open_gate()
    assert fleet.result(bystander) == "one two from 1"
    assert fleet.marks() == ["top", "one", "two", "same"]


def test_an_exception_is_retried_and_reaches_operators_but_no_stranger(fleet, hub):
    fleet.start(main='attempts = 2\ndoors = ["a2a"]')

    def door(method, **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        headers = {"A2A-Version": "1.0"}
        return httpx.post(f"{hub.url}/agents/main/", json=body, headers=headers, timeout=60)

    message = {"messageId": "m1", "role": "ROLE_USER", "parts": [{"text": "crash"}]}
    sent = door("SendMessage", message=message)
    task = sent.json()["result"]["task"]["id"]
    assert "secret-detail" in hub.reach(task, "failed")["error"]["message"]
    assert fleet.marks() == ["crash", "crash"]
    detail = hub.events(task, "crashed")[0]["error"]["detail"]
    assert ("secret-detail" if fleet.language == "rust" else "scenario") in detail

    for seen in (sent.text, door("GetTask", id=task).text):
        assert "TASK_STATE_FAILED" in seen
        assert "secret-detail" not in seen
        assert "scenario" not in seen


def test_a_retried_turn_streams_a_new_draft(fleet, hub):
    fleet.start()
    task = fleet.send("stream")
    assert fleet.result(task) == "draft 2:" + "".join(f" {i}" for i in range(2000))
    drafts = [event for event in hub.events(task, "artifact") if not event.get("append")]
    assert [event["turn"] for event in drafts] == [1, 2]


def test_files_small_and_larger_than_a_frame_come_and_go(fleet, hub):
    fleet.start(server='max_body = "1MiB"')
    contents = [random.Random(n).randbytes(n) for n in (0, 100, 40_000, 3_000_000)]

    def part(content):
        if len(content) < 1000:
            return {"bytes": base64.b64encode(content).decode()}
        return {"blob": hub.http.post("/blobs", content=content).json()}

    def content(part):
        if "bytes" in part:
            return base64.b64decode(part["bytes"])
        return hub.http.get(f"/blobs/{part['blob']['id']}").content

    parts = [part(c) | {"name": f"{len(c)}.png", "media_type": "image/png"} for c in contents]
    for text in ("files", "forward files"):
        artifacts = {a["name"]: a["parts"] for a in fleet.run(text, parts=parts)["artifacts"]}
        copies = artifacts["result"]
        assert [copy["name"] for copy in copies] == [f"copy-{part['name']}" for part in parts]
        assert {copy["media_type"] for copy in copies} == {"image/png"}
        assert [content(copy)[::-1] for copy in copies] == contents
        if text == "files":
            assert artifacts["sizes"][0]["data"] == [len(c) for c in contents]


def test_cancelling_stops_the_handler_and_frees_its_slot(fleet, hub):
    fleet.up()
    fleet.worker(slots=1)
    task = fleet.at_gate()
    queued = fleet.run("echo next", "capacity")["id"]
    hub.post(f"/tasks/{task}/cancel")
    fleet.until_marked("stopped")
    assert fleet.result(queued) == "next"
    assert [event["key"] for event in hub.events(task, "step")] == ["one"]
