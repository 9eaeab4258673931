"""Every route, tried with each credential that must not open it.

The routes are read from the running hub, so a new one fails here until it is in the table.
"""

import re

import pytest
from access import AFAR, bearer, client, make_key, rpc, submit
from harness import until

WHO = ("no credential", "an expired key", "another caller", "a worker", "a turn", "a metrics key")
# Any status that does not turn on who is asking. The request itself may still be refused.
IN = "in"
ANYONE = (IN, IN, IN, IN, IN, IN)
KNOWN = (401, 401, IN, IN, IN, 403)
OPERATOR = (401, 401, 403, 403, 403, 403)
CALLER = (401, 401, IN, 403, 403, 403)
# It names the first caller's task, which to another is not found.
OWNER = (401, 401, 404, 403, 403, 403)
# A secret in the path is the credential, and no other helps.
TICKET = (404, 404, 404, 404, 404, 404)

TABLE = {
    ANYONE: """
        GET /healthz
        GET /readyz
        GET /.well-known/agent-card.json
        GET /.well-known/agent.json
        GET /agents/{name}/.well-known/agent-card.json
        GET /agents/{name}/.well-known/agent.json
        GET /agents/{name}/.well-known/jwks.json
        GET /.well-known/oauth-protected-resource
        GET /.well-known/oauth-protected-resource/{*path}
        GET /console/assets/{version}/{name}
        ANY /v1/{*rest}
    """,
    KNOWN: """
        GET /api/v1/openapi.json
        POST /api/v1/blobs
    """,
    (401, 401, 404, IN, IN, 403): "GET /api/v1/blobs/{id}",
    (401, 401, 403, IN, 403, 403): "GET /api/v1/work",
    (401, 401, 403, 403, 403, IN): "GET /metrics",
    (401, 401, 403, 403, IN, 403): """
        POST /api/v1/turn/reports
        POST /api/v1/turn/steps
    """,
    # Its credential is in the query or the form.
    (401, 401, 401, 401, 401, 401): """
        GET /console/sign-in
        POST /console/sign-in
    """,
    OPERATOR: """
        GET /api/v1/audit
        GET /api/v1/keys
        GET /api/v1/questions
        GET /api/v1/stream
        GET /api/v1/tasks/{id}/tree
        GET /api/v1/tasks/{id}/why
        GET /api/v1/why
        POST /api/v1/agents/{name}/pause
        POST /api/v1/agents/{name}/resume
        POST /api/v1/bulk
        POST /api/v1/console-links
        POST /api/v1/erasures
        POST /api/v1/keys
        POST /api/v1/keys/{name}/revoke
        POST /api/v1/reload
        POST /api/v1/tasks/{id}/pause
        POST /api/v1/tasks/{id}/resume
        POST /api/v1/tasks/{id}/retry
        GET /
        GET /tasks/{id}
        GET /console/audit
        GET /console/chat
        GET /console/chat/{agent}
        GET /console/files/{id}
        GET /console/fleet
        GET /console/fleet/{agent}
        GET /console/inbox
        GET /console/live
        POST /console/act
        POST /console/agent
        POST /console/answer
        POST /console/files
        POST /console/say
        POST /console/sign-out
    """,
    CALLER: """
        GET /api/v1/agents
        GET /api/v1/tasks
        POST /api/v1/tasks
        POST /agents/{name}
        ANY /agents/{name}/message:send
        ANY /agents/{name}/message:stream
        ANY /agents/{name}/tasks
        ANY /agents/{name}/extendedAgentCard
        POST /lf.a2a.v1.A2AService/{method}
        POST /nlip
        GET /nlip/ws
        GET /nlip/ws/text
        POST /agents/{name}/nlip
        GET /agents/{name}/nlip/ws
        GET /agents/{name}/nlip/ws/text
        POST /mcp
        GET /v1/models
        GET /v1/models/{model}
        POST /v1/chat/completions
        POST /v1/responses
        POST /agents/{name}/ag-ui
        GET /amtp/v1/discovery/agents
        GET /amtp/v1/inbox/{address}
        GET /amtp/v1/messages
        POST /amtp/v1/messages
    """,
    OWNER: """
        GET /api/v1/tasks/{id}
        GET /api/v1/tasks/{id}/events
        GET /api/v1/tasks/{id}/questions
        GET /api/v1/tasks/{id}/stream
        POST /api/v1/answers
        POST /api/v1/tasks/{id}/cancel
        ANY /agents/{name}/tasks/{task}
        ANY /agents/{name}/tasks/{task}/pushNotificationConfigs
        ANY /agents/{name}/tasks/{task}/pushNotificationConfigs/{config}
        GET /amtp/v1/messages/{id}
        GET /amtp/v1/messages/{id}/status
        DELETE /amtp/v1/inbox/{address}/{id}
        GET /v1/responses/{id}
        POST /v1/responses/{id}/cancel
        GET /v1/files/{id}/content
        GET /agents/{name}/ag-ui/files/{task}/{file}
    """,
    TICKET: """
        GET /amtp/v1/attachments/{token}
        GET /answer/{token}
        POST /answer/{token}
        POST /agents/{name}/nlip/upload/{ticket}
        PUT /agents/{name}/nlip/upload/{ticket}
    """,
}
ROUTES = {line.strip(): row for row, lines in TABLE.items() for line in lines.strip().splitlines()}

CONFIG = """
[log]
level = "debug"

[agents.front]
kind = "command"
command = ["./front.sh"]
doors = ["a2a", "nlip", "mcp", "openai", "ag-ui", "amtp"]

[agents.painter]
kind = "worker"

[agents.script]
kind = "command"
command = ["sh", "-c", "echo $PARLOR_TOKEN > token; exec sleep 600"]
"""
FRONT = """
#!/bin/sh
text=$(cat)
yes "$text" | head -c 99999 > "$PARLOR_OUT/file.txt"
parlor step write -- true
parlor ask name "$text?"
"""
SENDER = "me@client.test"
# What gRPC says in place of these statuses.
GRPC = {"16": 401, "7": 403}


def letter(text):
    return {"sender": SENDER, "recipients": ["front@fleet.test"], "payload": {"text": text}}


def routes_of(hub):
    """Reads how the router prints itself, which is the only list that it gives."""
    printed = re.search(r"Serving (.*?)fallback_router", hub.log())[1]
    paths = dict(re.findall(r'RouteId\((\d+)\): "(.*?)"', printed))
    handlers = dict(re.findall(r"RouteId\((\d+)\): MethodRouter\(MethodRouter {(.*?)}", printed))
    found = set()
    for number, path in paths.items():
        methods = re.findall(r"(\w+): (?:Route|BoxedHandler)\b", handlers.get(number, ""))
        found |= {f"{method.upper()} {path}" for method in methods or ["any"]}
    return found


class Scene:
    """One caller has a task with a question and a file. Each of `WHO` wants in."""

    def __init__(self, hub):
        hub.write("front.sh", FRONT)
        hub.start(CONFIG, 'domain = "fleet.test"')
        self.caller = client(hub, make_key(hub, "first"), AFAR)
        task = submit(self.caller, "front", text="PRIVATE").json()["id"]
        self.task = hub.reach(task, "question")
        self.blob = self.task["artifacts"][0]["parts"][0]["blob"]["id"]
        self.mail = self.caller.post("/amtp/v1/messages", json=letter("PRIVATE")).json()
        inbox = f"/amtp/v1/inbox/{SENDER}"
        self.reply = until(lambda: self.caller.get(inbox).json()["messages"])[0]
        expired = make_key(hub, "brief", operator=True, expires="1s")
        hub.send("script")
        self.tokens = [
            None,
            expired,
            make_key(hub, "other"),
            make_key(hub, "box", workers=["painter"]),
            until(lambda: hub.lines("token"))[0],
            make_key(hub, "scraper", metrics=True),
        ]
        until(lambda: hub.http.get("/agents", headers=bearer(expired)).status_code == 401)
        self.outsiders = [client(hub, token, AFAR) for token in self.tokens]

    def ask(self, who, route, token="none"):
        method, path = route.split()
        task = self.task["id"]
        ids = {
            "/api/v1/blobs/": self.blob,
            "/console/files/": self.blob,
            "/amtp/v1/messages/": self.mail["message_id"],
            "/amtp/v1/inbox/": self.reply["message_id"],
            "/v1/responses/": f"resp_{task}_1_front",
            "/v1/files/": f"file-{task}_0_front",
        }
        values = dict.fromkeys(["name", "agent", "model"], "front") | {
            "id": next((it for start, it in ids.items() if path.startswith(start)), task),
            "task": task,
            "file": self.blob,
            "method": "GetTask",
            "address": SENDER,
        }
        filled = re.sub(r"{\*?(\w+)}", lambda it: values.get(it[1], "x"), path)
        said = [{"role": "user", "content": "x"}]
        request = {
            "POST /api/v1/answers": {"json": {"to": task, "text": "x"}},
            "POST /agents/{name}": rpc("GetTask", id=task),
            "POST /v1/chat/completions": {"json": {"model": "front", "messages": said}},
            "POST /v1/responses": {"json": {"model": "front", "input": "x"}},
            "POST /amtp/v1/messages": {"json": letter("x")},
            "POST /console/sign-in": {"data": {"key": token}},
            "POST /lf.a2a.v1.A2AService/{method}": {
                "content": bytes(5),
                "headers": {"Content-Type": "application/grpc"},
            },
        }.get(route, {"json": {"format": "text", "subformat": "english", "content": ""}})
        request["headers"] = {"A2A-Version": "1.0"} | request.get("headers", {})
        if method == "ANY":
            method = "GET"
        with who.stream(method, filled, **request) as response:
            is_endless = "event-stream" in response.headers.get("Content-Type", "")
            body = "" if is_endless else response.read().decode(errors="replace")
        return GRPC.get(response.headers.get("grpc-status"), response.status_code), body


@pytest.fixture
def scene(hub):
    return Scene(hub)


def test_every_route_is_in_the_table(hub):
    hub.start('[log]\nlevel = "debug"\n[agents.summarizer]\nkind = "demo"')
    served = routes_of(hub)
    assert sorted(served - ROUTES.keys()) == [], "add these to TABLE"
    assert sorted(ROUTES.keys() - served) == [], "these are no longer served"


def test_each_route_lets_in_only_those_that_it_is_for(hub, scene):
    wrong = []
    for route, row in ROUTES.items():
        for who, outsider, token, wanted in zip(
            WHO, scene.outsiders, scene.tokens, row, strict=True
        ):
            status, body = scene.ask(outsider, route, token or "none")
            is_in = status < 500 and status not in (401, 403)
            # An agent is given its files by their hashes, whoever sent them.
            is_its_work = route == "GET /api/v1/blobs/{id}" and who in ("a worker", "a turn")
            is_leak = "PRIVATE" in body and not is_its_work
            if is_leak or not (is_in if wanted == IN else status == wanted):
                wrong.append(f"{route} with {who} gave {status}, not {wanted}: {body[:100]!r}")
    assert not wrong, "\n".join(wrong)
    assert hub.task(scene.task["id"]) == scene.task


def test_what_others_cannot_find_is_there_for_its_caller(scene):
    owned = [route for route, row in ROUTES.items() if row == OWNER]
    # Reading comes first, since the rest ends the task. It has no push configuration.
    for route in sorted(owned, key=lambda route: route.startswith("POST")):
        status, body = scene.ask(scene.caller, route)
        assert status in (200, 400, 409) or route.endswith("{config}"), f"{route}: {body[:200]}"
