"""The MCP door on the wire: bad input, broken calls, access, and what no official client speaks."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from harness import NO_TLS, PATIENCE, ROOT, until
from issuer import Issuer
from mcp.client.auth.utils import extract_resource_metadata_from_www_auth
from mcp.shared.auth import ProtectedResourceMetadata
from mcp_clients import python, stdio
from mcp_servers import command
from mcp_types import CallToolResult
from shell_agents import start_script

MODERN = "2026-07-28"
META = "io.modelcontextprotocol"
TASKS = {"elicitation": {}, "extensions": {f"{META}/tasks": {}}}
DEMO = '[agents.summarizer]\nkind = "demo"\ndoors = ["mcp"]\n'
CALL = {"name": "summarizer", "arguments": {"message": "Otters hold hands."}}
STREAMS = {"accept": "application/json, text/event-stream"}


def legacy(method, params=None):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}


def modern(method, params=None, capabilities=None, version=MODERN):
    """The arguments of a request."""
    params = params or {}
    meta = {f"{META}/protocolVersion": version, f"{META}/clientCapabilities": capabilities or {}}
    headers = {"mcp-protocol-version": version, "mcp-method": method}
    if name := params.get("name") or params.get("uri") or params.get("taskId"):
        headers["mcp-name"] = name
    return {"json": legacy(method, params | {"_meta": meta}), "headers": headers}


def post(hub, key=None, headers=None, **request):
    headers = (headers or {}) | ({"authorization": f"Bearer {key}"} if key else {})
    return httpx.post(f"{hub.url}/mcp", headers=headers, timeout=PATIENCE, verify=NO_TLS, **request)


def result(hub, *request, key=None):
    return post(hub, key, **modern(*request)).json()["result"]


def events(response):
    return (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


def test_bad_input_gets_the_protocols_own_errors(hub):
    hub.start(DEMO, 'max_body = "64KiB"')
    as_json = {"headers": {"content-type": "application/json"}}

    def with_headers(request, **changes):
        headers = request["headers"] | {name.replace("_", "-"): to for name, to in changes.items()}
        return request | {"headers": {name: to for name, to in headers.items() if to}}

    no_meta = modern("tools/list") | {"json": legacy("tools/list")}
    cases = [
        ({"content": "{"} | as_json, 400, -32700),
        ({"content": "[" * 1000} | as_json, 400, -32700),
        ({"content": " " * 100_000} | as_json, 413, -32600),
        ({"content": "{}"}, 415, -32600),
        ({"json": 7}, 400, -32600),
        ({"json": []}, 400, -32600),
        ({"json": legacy("ping") | {"id": None}}, 400, -32600),
        ({"json": legacy("ping") | {"params": [1]}}, 400, -32600),
        ({"json": {"jsonrpc": "2.0", "id": 1, "result": {}}}, 400, -32602),
        ({"json": legacy("nothing")}, 200, -32601),
        ({"json": legacy("tools/call")}, 200, -32602),
        ({"json": legacy("tools/call", CALL | {"arguments": []})}, 200, -32602),
        ({"json": legacy("resources/read", {"uri": "parlor://tasks/x/y"})}, 200, -32002),
        ({"json": legacy("ping"), "headers": {"mcp-protocol-version": "1999"}}, 400, -32022),
        (no_meta, 400, -32602),
        (modern("ping"), 404, -32601),
        (modern("tools/list", version="2099-01-01"), 400, -32022),
        (with_headers(modern("tools/list"), mcp_method=None), 400, -32020),
        (with_headers(modern("tools/call", CALL), mcp_name="other"), 400, -32020),
        (modern("tools/call", CALL | {"requestState": "forged"}), 200, -32602),
        (modern("resources/read", {"uri": "file:///nothing"}), 200, -32602),
        (modern("tasks/get", {"taskId": "x"}), 400, -32021),
        (modern("tasks/get", {"taskId": "x"}, TASKS), 200, -32602),
    ]
    for request, status, code in cases:
        response = post(hub, **request)
        assert (response.status_code, response.json()["error"]["code"]) == (status, code), request
    assert httpx.get(f"{hub.url}/mcp").status_code == 405
    assert post(hub, json=legacy("ping"), headers={"origin": "https://a.test"}).status_code == 403
    assert hub.get("/tasks")["tasks"] == []


def test_the_oldest_version_has_batches_and_no_forms(hub):
    hub.start(DEMO)
    hello = {"protocolVersion": "2025-03-26", "capabilities": {"elicitation": {}}}
    opened = post(hub, json=legacy("initialize", hello))
    assert opened.json()["result"]["protocolVersion"] == "2025-03-26"
    assert "mcp-session-id" not in opened.headers
    notice = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    batch = [notice, legacy("ping"), legacy("tools/call", CALL) | {"id": "b"}]
    pong, called = post(hub, json=batch).json()
    assert pong["result"] == {} and called["id"] == "b"
    assert called["result"]["structuredContent"]["state"] == "input_required"
    assert post(hub, json=[notice]).status_code == 202


@pytest.mark.parametrize("what_breaks", ["connection", "hub"])
def test_a_broken_call_goes_on_and_its_repeat_starts_no_second_task(hub, what_breaks):
    start_script(hub, "until [ -e release ]; do sleep 0.05; done; echo done", 'doors = ["mcp"]')
    request = modern("tools/call", {"name": "script", "arguments": {"message": "go"}})
    streamed = request | {"headers": request["headers"] | STREAMS}
    with httpx.stream("POST", f"{hub.url}/mcp", timeout=PATIENCE, **streamed):
        [task] = until(lambda: hub.get("/tasks")["tasks"])
        if what_breaks == "hub":
            hub.kill()
            hub.start()
    hub.write("release", "")
    hub.reach(task["id"], "completed")
    assert post(hub, **request).json()["result"]["structuredContent"]["task"] == task["id"]
    assert post(hub, **request).json()["result"]["structuredContent"]["task"] != task["id"]


def test_the_same_call_twice_at_once_is_two_tasks(hub):
    start_script(hub, "until [ -e release ]; do sleep 0.05; done", 'doors = ["mcp"]')
    call = {"name": "script", "arguments": {"message": "go"}}
    with ThreadPoolExecutor() as pool:
        for count in [1, 2]:
            pool.submit(result, hub, "tools/call", call)
            until(lambda count=count: len(hub.get("/tasks")["tasks"]) == count)
        hub.write("release", "")


def test_the_tasks_extension(hub):
    hub.start(DEMO)

    def begin():
        handle = result(hub, "tools/call", CALL, TASKS)
        assert handle["resultType"] == "task" and handle["createdAt"] <= handle["lastUpdatedAt"]
        return {"taskId": handle["taskId"]}

    def reach(task, status):
        until(lambda: result(hub, "tasks/get", task, TASKS)["status"] == status, status)
        return result(hub, "tasks/get", task, TASKS)

    def respond(task, response):
        [key] = reach(task, "input_required")["inputRequests"]
        update = task | {"inputResponses": {"stale": {"action": "decline"}, key: response}}
        assert result(hub, "tasks/update", update, TASKS)["resultType"] == "complete"

    task = begin()
    respond(task, {"action": "cancel"})
    respond(task, {"action": "accept", "content": {"answer": "short"}})
    done = CallToolResult.model_validate(reach(task, "completed")["result"])
    assert done.content[0].text == "Otters hold hands."
    result(hub, "tasks/cancel", task, TASKS)
    reach(task, "completed")

    declined, cancelled = begin(), begin()
    respond(declined, {"action": "decline"})
    result(hub, "tasks/cancel", cancelled, TASKS)
    for task in [declined, cancelled]:
        reach(task, "cancelled")

    empty = {"name": "summarizer", "arguments": {"message": ""}}
    rejected = result(hub, "tools/call", empty, TASKS)
    if rejected["resultType"] == "task":
        rejected = reach({"taskId": rejected["taskId"]}, "completed")["result"]
    assert rejected["isError"]


def test_a_legacy_form_may_come_back_to_another_node(cluster):
    first, second = cluster.start(2, DEMO)
    hello = {"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}}
    session = post(second, json=legacy("initialize", hello)).headers["mcp-session-id"]
    headers = STREAMS | {"mcp-session-id": session, "mcp-protocol-version": "2025-11-25"}
    request = {"json": legacy("tools/call", CALL), "headers": headers, "timeout": PATIENCE}
    with httpx.stream("POST", f"{first.url}/mcp", **request) as response:
        heard = events(response)
        filled = {"action": "accept", "content": {"answer": "short"}}
        reply = {"jsonrpc": "2.0", "id": next(heard)["id"], "result": filled}
        assert post(second, json=reply, headers=headers).status_code == 202
        assert list(heard)[-1]["result"]["structuredContent"]["state"] == "completed"


def test_a_caller_sees_only_its_own_agents_and_tasks(hub):
    others = DEMO.replace("summarizer", "private") + '[agents.inner]\nkind = "demo"'
    hub.start(DEMO + "anonymous = true\n" + others, 'public_url = "https://fleet.test"')
    mine = hub.run("key", "create", "mine", "--agent", "private").stdout.strip()
    theirs = hub.run("key", "create", "theirs", "--agent", "private").stdout.strip()

    def agents(key):
        return [tool["name"] for tool in result(hub, "tools/list", key=key)["tools"]][:-3]

    assert (agents(None), agents(mine)) == (["summarizer"], ["private"])
    private = CALL | {"name": "private"}
    assert post(hub, **modern("tools/call", private)).status_code == 401
    assert post(hub, "wrong", **modern("tools/list")).status_code == 401
    assert httpx.get(f"{hub.url}/.well-known/oauth-protected-resource/mcp").status_code == 404

    task = result(hub, "tools/call", private, key=mine)["structuredContent"]["task"]
    answer = {"name": "task_answer", "arguments": {"task": task, "answer": "short"}}
    for key in [theirs, None]:
        assert (
            "There is no task" in result(hub, "tools/call", answer, key=key)["content"][0]["text"]
        )
        stolen = private | {"name": agents(key)[0], "requestState": f"{task}/1"}
        assert "There is no task" in post(hub, key, **modern("tools/call", stolen)).text
    with python(stdio(hub, PARLOR_TOKEN=mine)) as call:
        assert call("task_answer", task=task, answer="short")["structuredContent"]["text"]
        [resource] = call.run(call.client.list_resources).resources
    assert result(hub, "resources/list", key=theirs)["resources"] == []
    read = modern("resources/read", {"uri": str(resource.uri)})
    assert "There is no resource" in post(hub, theirs, **read).text


def test_an_approval_is_not_offered_to_a_host_on_stdio(hub):
    start_script(hub, 'parlor ask go "Launch?" --approval', 'doors = ["mcp"]')
    with python(stdio(hub)) as call:
        task = call("script", message="go", wait=0)["structuredContent"]["task"]
        hub.reach(task, "question")
        assert call("task_wait", task=task, wait=0)["structuredContent"]["state"] == "working"
        assert call("task_answer", task=task, answer="yes")["isError"]


def test_oauth_is_advertised_when_it_is_configured(hub):
    with Issuer() as issuer:
        table = issuer.table(more='scopes = ["agents"]')
        hub.start(DEMO + table, 'public_url = "https://fleet.test/base"')
        refused = post(hub, **modern("tools/list"))
        assert (
            refused.status_code == 401 and 'scope="agents"' in refused.headers["www-authenticate"]
        )
        where = extract_resource_metadata_from_www_auth(refused)
        assert where == "https://fleet.test/base/.well-known/oauth-protected-resource/mcp"
        found = httpx.get(where.replace("https://fleet.test", hub.url))
        metadata = ProtectedResourceMetadata.model_validate_json(found.text)
        assert str(metadata.resource) == "https://fleet.test/base/mcp"
        assert [str(url) for url in metadata.authorization_servers] == [issuer.url]

        assert result(hub, "tools/call", CALL, key=issuer.token(scope="agents"))["content"]
        elsewhere = issuer.token(scope="agents", aud="https://other.test")
        assert post(hub, elsewhere, **modern("tools/list")).status_code == 401


def test_a_trace_goes_in_at_the_door_and_out_with_a_tool_call(hub):
    odd = command(sys.executable, ROOT / "tests/mcp_odd.py", "none")
    hub.start(f'[agents.odd]\nkind = "mcp"\ndoors = ["mcp"]\n{odd}')
    meta = {"traceparent": f"00-{'4b' * 16}-{'0f' * 8}-01"}
    call = {"name": "odd", "arguments": {"message": "go"}, "_meta": meta}
    assert not post(hub, json=legacy("tools/call", call)).json()["result"]["isError"]
    assert json.loads(hub.lines("meta.json")[0])["traceparent"].startswith(f"00-{'4b' * 16}-")
