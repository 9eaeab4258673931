"""Parlor's own HTTP API, as a client with no library sees it."""

import hashlib
import itertools
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from harness import DEMO, PATIENCE, until
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate
from shell_agents import start_script

REQUEST = {"agent": "summarizer", "text": "Rivers carve valleys. Valleys shelter towns."}


@pytest.fixture
def api(hub):
    return hub.start(DEMO).http


def refusal(response, status, code):
    """Checks the shape of an error, and gives its words."""
    assert response.status_code == status, response.text
    error = response.json()["error"]
    assert error["code"] == code
    return f"{error['message']} {error.get('hint', '')}"


def records(response):
    """The records of an event stream, each as its fields."""
    assert response.headers["content-type"] == "text/event-stream"
    record = {}
    for line in response.iter_lines():
        name, _, value = line.partition(": ")
        if value:
            record[name] = json.loads(value) if name == "data" else value
        elif record:
            yield record
            record = {}


def raw_request(hub, head, receive_buffer=None):
    """A socket on which only the head of a request has been sent."""
    connection = socket.socket()
    connection.settimeout(PATIENCE)
    if receive_buffer:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
    connection.connect((hub.http.base_url.host, hub.http.base_url.port))
    connection.sendall(f"{head}\r\nAuthorization: Bearer {hub.token}\r\n\r\n".encode())
    return connection


def operations(description):
    return {(method, path) for path, item in description["paths"].items() for method in item}


@pytest.mark.usefixtures("on_sqlite")
def test_every_route_needs_a_token(hub, api):
    wrong = [{}, {"Authorization": f"Bearer {hub.token}x"}, {"Authorization": hub.token}]
    with httpx.Client(base_url=hub.url) as stranger:
        for method, path in operations(hub.get("/openapi.json")):
            for headers in wrong:
                response = stranger.request(method, re.sub("{.*}", "x", path), headers=headers)
                refusal(response, 401, "unauthorized")
                assert response.headers["www-authenticate"].startswith("Bearer")
        assert stranger.get("/healthz").is_success and stranger.get("/readyz").is_success
    assert api.get("/tasks", headers={"Authorization": f"bearer  {hub.token}"}).is_success


@pytest.mark.usefixtures("on_sqlite")
def test_host_and_origin_keep_web_pages_out(hub, api):
    port = api.base_url.port
    allowed = [
        {"Host": f"LocalHost:{port}"},
        {"Host": f"[::1]:{port}"},
        {"Origin": hub.url},
        {"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"},
    ]
    hosts = ["evil.example", "localhost.evil.example", "evil.example@localhost", "localhost/x", ""]
    origins = ["https://evil.example", "null", "http://127.0.0.1:1", f"{hub.url}.evil.example"]
    for path in ("/api/v1/tasks", "/healthz", "/agents/summarizer/.well-known/agent-card.json"):
        for headers in allowed:
            assert api.get(hub.url + path, headers=headers).is_success
        for host in hosts:
            response = api.get(hub.url + path, headers={"Host": host})
            assert "public_url" in refusal(response, 403, "forbidden")
        for origin in origins:
            refusal(api.get(hub.url + path, headers={"Origin": origin}), 403, "forbidden")


@pytest.mark.usefixtures("on_sqlite")
def test_public_url_adds_its_own_name_and_origin(hub):
    api = hub.start(DEMO, 'public_url = "https://fleet.example/parlor"').http
    ours = {"Host": "fleet.example", "Origin": "https://fleet.example"}
    assert api.get("/openapi.json", headers=ours).json()["servers"] == [
        {"url": "https://fleet.example/parlor"}
    ]
    # A proxy may put its own upstream in `Host`.
    assert api.get("/tasks", headers={"Origin": ours["Origin"]}).is_success
    for wrong in ({"Host": "other.example"}, {"Origin": "http://fleet.example"}):
        refusal(api.get("/tasks", headers=ours | wrong), 403, "forbidden")


def test_a_final_slash_makes_no_difference(api):
    assert api.post("/tasks/", json=REQUEST).status_code == 201
    assert len(api.get("/tasks/?limit=1").json()["tasks"]) == 1


def test_a_repeated_submit_or_answer_gives_the_first_outcome(hub, api):
    request = REQUEST | {"key": "once"}
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: api.post("/tasks", json=request), range(8)))
    assert sorted(reply.status_code for reply in replies) == [200] * 7 + [201]
    [task] = {reply.json()["id"] for reply in replies}
    hub.reach(task, "question")
    answer = {"to": task, "text": "short", "key": "once"}
    first = hub.post("/answers", **answer)
    hub.reach(task, "completed")

    hub.kill()
    api = hub.start().http
    assert hub.post("/tasks", **request)["id"] == task
    assert hub.post("/answers", **answer) == first
    refusal(api.post("/tasks", json=request | {"text": "Other."}), 409, "conflict")
    refusal(api.post("/answers", json=answer | {"text": "long"}), 409, "conflict")
    late = api.post("/answers", json={"to": first["id"], "text": "long"})
    assert "owner" in refusal(late, 409, "closed")


def test_a_key_belongs_to_one_agent_and_dedupe_can_be_off(hub):
    hub.start(DEMO + '[agents.forgetful]\nkind = "demo"\ndedupe = "0s"')
    agents = ["summarizer", "summarizer", "forgetful", "forgetful"]
    assert len({hub.send(agent, "Text.", key="same") for agent in agents}) == 3


def test_bad_requests_say_what_is_wrong_and_store_nothing(hub, api):
    def submit(**fields):
        return api.post("/tasks", json=REQUEST | fields)

    deep = b'{"agent": "summarizer", "metadata": {"a": ' + b"[" * 100_000
    for response, words in [
        (api.post("/tasks", content=b'{"agent": '), "broken"),
        (api.post("/tasks", content=b'{"agent": "\xff"}'), "broken"),
        (api.post("/tasks", content=b'{"agent": "\\ud800"}'), "broken"),
        (api.post("/tasks", content=deep), "limit of 64"),
        (api.post("/tasks"), "`agent`"),
        (submit(txt="a"), "`txt`"),
        (submit(priority="high" * 100_000), "expected i32"),
        (submit(deadline="soonish"), "soonish"),
        (submit(parts=[{"bytes": "not base64!"}]), "base64"),
        (submit(parts=[{"text": "a", "url": "b"}]), "exactly one"),
        (api.get("/tasks?state=runing"), "`running`"),
        (api.get("/tasks?stat=running"), "`stat`"),
        (api.get("/tasks?limit=-1"), "limit"),
        (api.get("/tasks?cursor=x"), "cursor"),
        (api.get("/tasks/%ff"), "UTF-8"),
        (api.get("/work"), "WebSocket"),
    ]:
        assert words in refusal(response, 400, "invalid")
        assert len(response.content) < 1_000
    assert "`summarizer`" in refusal(submit(agent="sumarizer"), 404, "unknown_agent")
    assert "1000" in refusal(submit(parts=[{"text": "a"}] * 1_001), 429, "limit")
    refusal(submit(parts=[{"blob": {"id": "0" * 64, "size": 1}}]), 404, "not_found")
    refusal(submit(after=["7" * 24]), 404, "not_found")
    for path in ("/tasks/zzzz", "/tasks/%25", "/tasks/é", "/blobs/..%2Fboard.db", "/nothing"):
        refusal(api.get(path), 404, "not_found")
    refusal(api.delete("/tasks"), 405, "invalid")
    assert hub.get("/tasks") == {"tasks": []}


def test_json_comes_back_as_it_went_even_at_the_deepest_nesting(hub, api):
    data = json.loads(
        "[" * 60 + '{"n": 0.1, "big": 18446744073709551615, "s": "\\u0000"}' + "]" * 60
    )
    body = json.dumps(REQUEST | {"parts": [{"data": data}]}).encode("utf-8-sig")
    task = api.post("/tasks", content=body).json()["id"]
    hub.kill()
    assert hub.start().events(task)[0]["parts"][1] == {"data": data}


@pytest.mark.usefixtures("on_sqlite")
def test_a_body_past_the_limit_is_refused_however_it_is_sent(hub, api):
    body = b" " * ((16 << 20) + 1)
    for content in (body, iter([body, body])):
        assert "16 MiB" in refusal(api.post("/tasks", content=content), 413, "limit")
    with raw_request(hub, "POST /api/v1/tasks HTTP/1.1\r\nContent-Length: 99999999999") as unsent:
        assert unsent.recv(12) == b"HTTP/1.1 413"


@pytest.mark.usefixtures("on_sqlite")
def test_a_body_that_is_never_read_costs_neither_the_reply_nor_the_connection(hub, api):
    body, connections = b" " * (8 << 20), set()
    for path, headers, status in [
        ("/tasks", {"Authorization": "Bearer wrong"}, 401),
        ("/tasks", {"Origin": "https://evil.example"}, 403),
        ("/nothing", {}, 404),
        ("/agents/summarizer/pause", {}, 200),
    ]:
        response = api.post(path, content=body, headers=headers)
        assert response.status_code == status
        connections.add(response.extensions["network_stream"].get_extra_info("client_addr"))
    assert len(connections) == 1


def test_a_body_at_the_limit_is_taken(hub):
    api = hub.start(DEMO, 'max_body = "2KiB"').http
    body = json.dumps(REQUEST).ljust(2_048)
    assert api.post("/tasks", content=body).status_code == 201
    assert "2 KiB" in refusal(api.post("/tasks", content=body + " "), 413, "limit")


def test_an_upload_that_is_cut_leaves_no_blob(hub, api):
    with raw_request(hub, "POST /api/v1/blobs HTTP/1.1\r\nContent-Length: 100") as upload:
        upload.sendall(b"half")
        upload.shutdown(socket.SHUT_WR)
        assert upload.recv(12) in (b"HTTP/1.1 400", b"")
    blob = hashlib.sha256(b"half").hexdigest()
    refusal(api.get(f"/blobs/{blob}"), 404, "not_found")
    assert api.post("/blobs", content=b"half").json() == {"id": blob, "size": 4}
    assert api.get(f"/blobs/{blob}").content == b"half"


def test_pages_neither_skip_nor_repeat_while_tasks_arrive(hub, api):
    sent = [hub.send(**REQUEST) for _ in range(7)]
    pages = [hub.get("/tasks", limit=3)]
    while "next" in pages[-1]:
        hub.send(**REQUEST)
        pages.append(hub.get("/tasks", limit=3, cursor=pages[-1]["next"]))
    assert [task["id"] for page in pages for task in page["tasks"]] == sent[::-1]


def test_a_tasks_stream_resumes_from_any_event(hub, api):
    task = hub.send(**REQUEST)
    stream = f"/tasks/{task}/stream"
    *before, asking = records(api.get(stream, params={"until": "question"}))
    assert (asking["event"], asking["data"]["state"]) == ("task", "waiting")
    with api.stream("GET", stream, headers={"Last-Event-ID": before[-1]["id"]}) as live:
        hub.answer(task, "short\u2028\n\ndata: {}")
        *after, ended = records(live)
    events = hub.events(task)
    assert [record["data"] for record in before + after] == events
    assert ended["data"] == hub.task(task)
    for seen in range(len(events) + 2):
        rest = [record["data"] for record in records(api.get(stream, params={"after": seen}))]
        assert rest == [*events[seen:], ended["data"]]
    refusal(api.get(stream, headers={"Last-Event-ID": "last"}), 400, "invalid")


def test_the_boards_stream_resumes_across_a_kill(hub, api):
    with api.stream("GET", "/stream") as live:
        feed = records(live)
        assert next(feed)["event"] == "cursor"
        tasks = [hub.send(**REQUEST) for _ in range(3)]
        seen = list(itertools.islice(feed, 5))
    hub.kill()
    hub.start()
    total = sum(hub.reach(task, "question")["seq"] for task in tasks)
    with hub.http.stream("GET", "/stream", params={"cursor": seen[-1]["id"]}) as live:
        seen += itertools.islice(records(live), 1, total - len(seen) + 1)
    for task in tasks:
        numbers = [record["data"]["seq"] for record in seen if record["data"]["task"] == task]
        assert numbers == [event["seq"] for event in hub.events(task)]


CHATTER = """
python3 - <<'END'
import json, os, urllib.request as http
for number in range(600):
    report = {"op": "artifact", "name": "draft", "parts": [{"text": f"{number:20000}"}]}
    url, token = os.environ["PARLOR_URL"], os.environ["PARLOR_TOKEN"]
    body, headers = json.dumps({"report": report}).encode(), {"Authorization": f"Bearer {token}"}
    http.urlopen(http.Request(f"{url}/api/v1/turn/reports", body, headers)).read()
END
"""


def test_a_slow_reader_holds_up_nobody_and_misses_nothing(hub):
    start_script(hub, f"until [ -e go ]; do sleep 0.05; done{CHATTER}")
    task = hub.send("script")
    # HTTP/1.0, so that the stream comes with no chunk marks.
    with raw_request(hub, f"GET /api/v1/tasks/{task}/stream HTTP/1.0", 4_096) as slow:
        assert slow.recv(12).endswith(b" 200")
        hub.write("go", "")
        until(lambda: hub.get("/tasks", state="completed")["tasks"], "the task to complete", 240)
        slow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        with slow.makefile("rb") as rest:
            numbers = [int(line[4:]) for line in rest if line.startswith(b"id: ")]
    assert numbers == list(range(1, 604))


def closed(schema):
    """The same schema, except that a field which it does not describe is an error."""
    return schema | {"unevaluatedProperties": False}


def test_the_description_is_valid_and_every_route_answers_as_described(hub):
    script = 'echo "$PARLOR_TOKEN" > token; touch "$PARLOR_OUT/a"; parlor step a -- true; sleep 600'
    start_script(hub, script, f'{DEMO}[agents.absent]\nkind = "worker"')
    description = hub.get("/openapi.json")
    validate(description)
    components = {
        "schemas": {k: closed(v) for k, v in description["components"]["schemas"].items()}
    }
    called = set()

    def check(value, content, media="application/json"):
        Draft202012Validator(
            {"allOf": [content[media]["schema"]], "components": components}
        ).validate(value)

    def describe(method, path):
        called.add((method, f"/api/v1{path}"))
        return description["paths"][f"/api/v1{path}"][method]

    def call(method, path, name="", status=200, **options):
        operation = describe(method, path)
        response = hub.http.request(method, re.sub("{.*}", name, path), **options)
        assert response.status_code == status, response.text
        if "json" in options:
            check(options["json"], operation["requestBody"]["content"])
        described = operation["responses"][str(status) if response.is_success else "default"]
        assert response.headers["content-type"] in described["content"]
        if response.headers["content-type"] == "application/json":
            check(response.json(), described["content"])
            return response.json()

    blob = call("post", "/blobs", content=b"Rivers carve valleys.")
    call("get", "/blobs/{id}", blob["id"])
    request = REQUEST | {"parts": [{"blob": blob, "name": "a.txt"}], "deadline": "1h"}
    task = call("post", "/tasks", status=201, json=request)["id"]
    running, stuck = hub.send("script"), hub.send("absent")
    hub.reach(task, "question")
    until(lambda: hub.events(running, "step"))
    call("post", "/tasks/{id}/pause", stuck)
    for path in ("/tasks", "/questions", "/why", "/agents", "/openapi.json"):
        call("get", path)
    call("post", "/answers", json={"to": task, "text": "short"})
    hub.reach(task, "completed")
    for one, below in itertools.product(
        (task, running, stuck), ("", "/events", "/questions", "/tree", "/why")
    ):
        call("get", "/tasks/{id}" + below, one)
    for action in ("resume", "cancel"):
        call("post", "/tasks/{id}/" + action, stuck)
    call("post", "/tasks/{id}/retry", stuck, json={"fresh": True})
    call("post", "/tasks/{id}/cancel", task, status=409)
    call("post", "/bulk", json={"action": "pause", "filter": {"agent": "absent"}})
    for action in ("pause", "resume"):
        call("post", "/agents/{name}/" + action, "absent")
    call("post", "/keys", json={"name": "visitor"})
    call("post", "/keys/{name}/revoke", "visitor")
    call("post", "/erasures", json={"thread": hub.task(task)["thread"], "dry_run": True})
    for path in ("/keys", "/audit"):
        call("get", path)
    call("post", "/console-links")
    call("post", "/reload")
    call("get", "/work", status=400)
    turn = {"Authorization": f"Bearer {hub.lines('token')[0]}"}
    call("post", "/turn/steps", json={"key": "b"}, headers=turn)
    call("post", "/turn/reports", json={"report": {"op": "hold", "name": "a"}}, headers=turn)
    for path, url in [
        ("/tasks/{id}/stream", f"/tasks/{task}/stream"),
        ("/stream", "/stream?cursor=0"),
    ]:
        with hub.http.stream("GET", url) as stream:
            event = next(record["data"] for record in records(stream) if record["event"] == "event")
        check(event, describe("get", path)["responses"]["200"]["content"], "text/event-stream")
    assert called == operations(description)
