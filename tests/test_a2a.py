"""The A2A door, driven by hand."""

import asyncio
import base64
import json
import random
import sys

import httpx
import pytest
from a2a_door import (
    ASKING,
    COMPLETED,
    FORWARDED,
    GATED,
    QUESTION,
    TEXT,
    Caller,
    message,
    official,
    old_message,
    say,
    scripted,
    state_of,
    text_of,
)
from access import bearer, make_key
from harness import DEMO, PATIENCE, ROOT, until


def test_a_task_begun_here_is_answered_from_the_command_line(hub):
    caller = Caller(hub.start(DEMO))
    task = caller.send()["id"]
    hub.run("answer", task, "short")
    hub.reach(task, "completed")
    [asked] = hub.json("show", task)["asked"]
    assert asked["answer"]["by"]["name"] == "owner"
    assert "owner" in hub.run("show", task).stdout
    assert '"short"' in text_of(caller.call("GetTask", id=task)["status"]["message"])
    late = caller.error("SendMessage", message=message("long", taskId=task))
    assert late["code"] == -32004
    assert "already answered by owner" in late["message"]


@pytest.mark.usefixtures("on_sqlite")
def test_the_card_is_served_at_each_of_its_paths(hub):
    hub.start(DEMO + '[agents.private]\nkind = "demo"')
    paths = ["/.well-known/agent-card.json", "/.well-known/agent.json"]
    found = [
        httpx.get(hub.url + top + path) for top in ("", "/agents/summarizer") for path in paths
    ]
    card, tag = found[0].json(), found[0].headers["etag"]
    assert {each.headers["etag"] for each in found} == {tag}
    assert card["supportedInterfaces"][0]["url"] == f"{hub.url}/agents/summarizer/"
    assert card["description"] and card["defaultInputModes"] and card["defaultOutputModes"]
    assert all(card["skills"][0][field] for field in ("id", "name", "description", "tags"))
    assert "securitySchemes" not in card
    assert httpx.get(found[0].url, headers={"If-None-Match": f'"x", {tag}'}).status_code == 304
    assert httpx.get(f"{hub.url}/agents/private{paths[0]}").status_code == 404
    assert Caller(hub, "private").post("GetTask", id="x").status_code == 404
    assert "`summarizer`" in Caller(hub, "sumarizer").post("GetTask").json()["error"]["message"]


def test_a_forwarded_request_needs_a_key_unless_the_agent_is_anonymous(hub):
    hub.start(DEMO + '[agents.open]\nkind = "demo"\ndoors = ["a2a"]\nanonymous = true')
    for key in ({}, {"Authorization": "Bearer wrong"}):
        refused = Caller(hub, headers=FORWARDED | key).post("SendMessage", message=message())
        assert (refused.status_code, refused.headers["www-authenticate"][:6]) == (401, "Bearer")
    assert hub.json("board") == []
    keyed = Caller(hub, headers=FORWARDED | {"Authorization": f"Bearer {hub.token}"})
    for caller, needs_key in ((keyed, True), (Caller(hub, "open", FORWARDED), False)):
        assert caller.send()["status"]["state"] == ASKING
        card = httpx.get(caller.url + ".well-known/agent-card.json", headers=FORWARDED).json()
        assert ("securitySchemes" in card, "securityRequirements" in card) == (needs_key,) * 2


def test_a_context_is_kept_and_alone_it_starts_a_task(hub):
    caller = Caller(hub.start(DEMO))
    first, second = caller.send(contextId="mine"), caller.send(contextId="mine", taskId="")
    assert first["id"] != second["id"]
    assert first["contextId"] == second["contextId"] == "mine"
    astray = message("short", taskId=first["id"], contextId="other")
    assert caller.error("SendMessage", message=astray)["code"] == -32602
    assert caller.send("short", task_id=first["id"], role=1)["status"]["state"] == COMPLETED


def test_history_is_cut_to_the_latest_messages(hub):
    caller = Caller(hub.start(DEMO))
    task = caller.send(messageId="first", configuration={"historyLength": 0})
    assert "history" not in task
    whole = caller.send("short", taskId=task["id"])["history"]
    assert [text_of(said) for said in whole[:3]] == [TEXT, QUESTION, "short"]
    assert whole[0]["messageId"] == "first"
    assert caller.call("GetTask", id=task["id"], history_length="2")["history"] == whole[2:]


def test_repeats_are_deduplicated(hub):
    caller = Caller(hub.start(DEMO))
    task = caller.send(messageId="m1")
    assert caller.send(messageId="m1") == task
    with caller.stream("SendStreamingMessage", message=message(messageId="m1")) as events:
        assert list(events) == [{"task": task}]
    done = caller.send("short", messageId="m2", taskId=task["id"])
    assert caller.send("short", messageId="m2", taskId=task["id"]) == done
    assert len(hub.json("board")) == 1
    assert caller.send("Other words.", messageId="m1")["id"] != task["id"]


def test_subscribers_join_mid_task_and_see_it_end(hub):
    caller = scripted(hub, GATED)
    task = caller.send(configuration={"returnImmediately": True})["id"]
    until(lambda: "message" in caller.call("GetTask", id=task)["status"], "progress")
    assert caller.error("SendMessage", message=message(taskId=task))["code"] == -32004
    with (
        caller.stream("SubscribeToTask", id=task) as one,
        caller.stream("SubscribeToTask", id=task) as other,
    ):
        assert text_of(next(one)["task"]["status"]["message"]) == "started"
        hub.write("gate", "")
        progress, artifact, end = rest = list(one)
        assert list(other)[1:] == rest
    assert text_of(progress["statusUpdate"]["status"]["message"]) == "opened"
    assert text_of(artifact["artifactUpdate"]["artifact"]).strip() == "finished"
    assert state_of(end) == COMPLETED
    assert caller.error("SubscribeToTask", id=task)["code"] == -32004


def test_a_subscriber_is_told_of_a_shutdown_and_joins_again_afterwards(hub):
    caller = Caller(hub.start(DEMO))
    task = caller.send()["id"]
    with caller.stream("SubscribeToTask", id=task) as events:
        assert state_of(next(events)) == ASKING
        hub.stop()
        [last] = events
    assert last["error"]["data"][0]["metadata"]["taskId"] == task
    hub.start()
    with caller.stream("SubscribeToTask", id=task) as events:
        assert state_of(next(events)) == ASKING
        hub.answer(task, "short")
        assert state_of(list(events)[-1]) == COMPLETED


@pytest.mark.usefixtures("on_sqlite")
def test_a_slow_send_keeps_its_client_waiting(hub):
    caller = scripted(hub, GATED)
    request = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message()}}
    with httpx.stream("POST", caller.url, json=request, timeout=PATIENCE) as response:
        chunks = response.iter_bytes()
        start = next(chunks)
        assert start.isspace()
        hub.write("gate", "")
        assert state_of(json.loads(start + b"".join(chunks))["result"]) == COMPLETED


def test_only_a_live_task_can_be_canceled(hub):
    caller = Caller(hub.start(DEMO))
    task = caller.send()["id"]
    for _ in range(2):
        assert caller.call("CancelTask", id=task)["status"]["state"] == "TASK_STATE_CANCELED"
    assert caller.error("SendMessage", message=message(taskId=task))["code"] == -32004
    rejected = caller.send(" ")
    assert rejected["status"]["state"] == "TASK_STATE_REJECTED"
    assert caller.error("CancelTask", id=rejected["id"])["code"] == -32002


def test_with_several_questions_open_an_answer_names_one(hub):
    caller = scripted(
        hub,
        """
        style=$(parlor ask style "Which style?" --choice ink --choice oil)
        size=$(parlor ask size "What size?" --schema '{"type": "integer"}') || exit
        echo "$style $size"
        """,
    )
    task = caller.send()
    asked = task["status"]["message"]
    assert asked["parts"] == [{"text": "Which style?"}, {"data": {"choices": ["ink", "oil"]}}]
    assert asked["metadata"]["parlor"]["open"] == 2

    def refusal(text, **fields):
        error = caller.error("SendMessage", message=message(text, taskId=task["id"], **fields))
        assert error["code"] == -32602
        return error

    unnamed = refusal("oil")
    style, _ = unnamed["data"][0]["metadata"]["questions"].split(",")
    assert style == asked["metadata"]["parlor"]["question"]
    assert "What size?" in unnamed["message"]
    assert "1. ink, 2. oil" in refusal("chalk", metadata=asked["metadata"])["message"]
    for unknown in ("nonsense", "0" * 24):
        assert unknown in refusal("oil", metadata={"parlor": {"question": unknown}})["message"]

    second = caller.send("oil", taskId=task["id"], metadata=asked["metadata"])["status"]["message"]
    assert second["parts"][1] == {"data": {"schema": {"type": "integer"}}}
    done = caller.send(taskId=task["id"], parts=[{"data": 12}])
    assert text_of(done["artifacts"][0]).strip() == "oil 12"


def test_every_kind_of_part_goes_in_and_comes_out(hub):
    caller = scripted(hub, 'cp "$PARLOR_IN/big.bin" "$PARLOR_OUT/copy.bin"')
    big = base64.b64encode(random.Random(1).randbytes(200_000)).decode()
    parts = [
        {"text": "# Hello", "mediaType": "text/markdown", "metadata": {"lang": "en"}},
        {"data": {"z": 2**63 + 1, "a": [0.1]}},
        {"data": None},
        {"url": "https://example.com/a.png", "filename": "a.png"},
        {"raw": big, "filename": "big.bin"},
    ]
    sent = message(parts=[*parts, {"raw": "-_8"}], metadata={"order": 5})
    with caller.stream("SendStreamingMessage", message=sent) as events:
        first, *rest = events
    [streamed] = [event["artifactUpdate"]["artifact"] for event in rest if state_of(event) is None]
    assert [(part["filename"], part["raw"]) for part in streamed["parts"]] == [("copy.bin", big)]
    task = caller.call("GetTask", id=first["task"]["id"])
    assert task["artifacts"] == [streamed]
    assert task["history"][0]["parts"] == [*parts, {"raw": "+/8="}]
    assert task["history"][0]["metadata"] == {"order": 5}


def test_an_artifact_is_streamed_in_chunks_whatever_its_line_separators(hub):
    hub.write(
        "worker.py",
        """
        import parlor

        @parlor.agent("x")
        async def x(task):
            await task.stream(task.text)
            await task.progress("between")
            await task.stream("more")

        parlor.run(x)
        """,
    )
    hub.start(f"""
        [agents.x]
        kind = "worker"
        command = ["{sys.executable}", "worker.py"]
        env = {{ PYTHONPATH = "{ROOT}/sdk/python/src" }}
        doors = ["a2a"]
    """)
    text = "a\u2028b\u2029c\x85d\ne"

    async def send():
        async with official(f"{hub.url}/agents/x") as client:
            return await say(client, text)

    events = asyncio.run(send())
    chunks = [event.artifact_update for event in events if event.HasField("artifact_update")]
    assert "".join(part.text for chunk in chunks for part in chunk.artifact.parts) == text + "more"
    assert [chunk.append for chunk in chunks[:2]] == [False, True]
    assert [chunk.last_chunk for chunk in chunks] == [False] * (len(chunks) - 1) + [True]
    assert len({chunk.artifact.artifact_id for chunk in chunks}) == 1


def test_a_stranger_sees_no_logs_steps_errors_or_other_tasks(hub):
    script = "echo secret-log >&2\nparlor step secret-key -- echo secret-step >/dev/null\nexit 9"
    caller = scripted(hub, script, more=DEMO)
    with caller.stream("SendStreamingMessage", message=message()) as events:
        events = list(events)
    task = caller.call("GetTask", id=events[0]["task"]["id"])
    [said] = task["status"]["message"]["parts"]
    assert said["text"] == "The task failed. The agent's operator can see why."
    assert task["status"]["state"] == state_of(events[-1]) == "TASK_STATE_FAILED"
    assert "secret" not in json.dumps([events, task])
    assert "secret-log" in json.dumps(hub.events(task["id"]))

    owners, summarizer = hub.send("summarizer", TEXT), Caller(hub)
    hub.reach(owners, "question")
    for hidden in (owners, task["id"], summarizer.send()["id"][:8]):
        for method in ("GetTask", "CancelTask", "SubscribeToTask"):
            assert summarizer.error(method, id=hidden)["code"] == -32001
        assert summarizer.error("SendMessage", message=message(taskId=hidden))["code"] == -32001
    assert hub.task(owners)["state"] == "waiting"


@pytest.mark.usefixtures("on_sqlite")
def test_bad_bodies_get_json_rpc_errors(hub):
    hub.start(DEMO, server='max_body = "64KiB"')
    for body, code, words in [
        (b'{"jsonrpc": "2.0",', -32700, "broken"),
        (b"", -32700, "broken"),
        (b'{"id": "\xff"}', -32700, "broken"),
        (b'{"params":' + b"[" * 30_000, -32700, "limit of 64"),
        (b" " * 5_000_000, -32600, "64 KiB"),
        (b"[]", -32600, "batches"),
        (b'{"jsonrpc": "2.0", "id": {}, "method": "GetTask"}', -32600, "`id`"),
        (b'{"jsonrpc": "1.0", "id": 1, "method": "GetTask"}', -32600, "`jsonrpc`"),
        (b'{"jsonrpc": "2.0", "id": 1}', -32600, "`method`"),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": [1]}', -32602, "`params`"),
    ]:
        response = httpx.post(f"{hub.url}/agents/summarizer", content=body, timeout=PATIENCE)
        error = response.raise_for_status().json()["error"]
        assert (error["code"], words in error["message"]) == (code, True), error


def test_bad_params_are_named_and_store_nothing(hub):
    caller = Caller(hub.start(DEMO))
    for params, field in [
        ({}, "`message`"),
        ({"message": message(messageId="")}, "messageId"),
        ({"message": message(role="boss")}, "role"),
        ({"message": message(parts=[])}, "parts"),
        ({"message": message(parts=[{"text": 5}])}, "message.parts[0].text"),
        ({"message": message(parts=[{"text": "a"}, {}])}, "message.parts[1]"),
        ({"message": message(parts=[{"text": "a", "url": "b"}])}, "exactly one"),
        ({"message": message(parts=[{"raw": "*"}])}, "base64"),
        ({"message": message(parts=[{"text": "a"}] * 1001)}, "1000 parts"),
        ({"message": message(contextId="c" * 300)}, "256 bytes"),
        ({"message": message(), "configuration": {"historyLength": -1}}, "historyLength"),
    ]:
        error = caller.error("SendMessage", **params)
        assert (error["code"], field in error["message"]) == (-32602, True), error
    assert hub.json("board") == []


@pytest.mark.usefixtures("on_sqlite")
def test_the_version_picks_the_dialect(hub):
    hub.start(DEMO + '[agents.pure]\nkind = "demo"\ndoors = ["a2a"]\nversions = ["1.0"]')
    for agent, version, method, code in [
        ("summarizer", "1.1", "GetTask", -32009),
        ("summarizer", "0.3", "GetTask", -32601),
        ("summarizer", "1.0", "tasks/get", -32601),
        ("summarizer", "0.3", "tasks/get", -32001),
        ("summarizer", "", "tasks/get", -32001),
        ("summarizer", "", "GetTask", -32001),
        ("summarizer", "1.0.1", "GetTask", -32001),
        ("summarizer", "", "Dance", -32601),
        ("summarizer", "", "GetExtendedAgentCard", -32004),
        ("pure", "", "tasks/get", -32009),
        ("pure", "", "GetTask", -32001),
    ]:
        assert Caller(hub, agent, {"A2A-Version": version}).error(method, id="x")["code"] == code
    for agent, code in [("pure", -32009), ("summarizer", -32602)]:
        with Caller(hub, agent, {"A2A-Version": ""}).stream("message/stream") as events:
            assert [event["error"]["code"] for event in events] == [code]


def test_every_kind_of_part_passes_between_the_versions(hub):
    caller, old = scripted(hub, "echo done"), Caller(hub, "x", {"A2A-Version": ""})
    pairs = [
        ({"kind": "text", "text": "a"}, {"text": "a"}),
        ({"kind": "data", "data": {"a": 1}}, {"data": {"a": 1}}),
        (
            {"kind": "data", "data": {"value": [1]}, "metadata": {"data_part_compat": True}},
            {"data": [1]},
        ),
        (
            {"kind": "file", "file": {"bytes": "aGk=", "name": "a.txt", "mimeType": "text/plain"}},
            {"raw": "aGk=", "filename": "a.txt", "mediaType": "text/plain"},
        ),
        ({"kind": "file", "file": {"uri": "https://a.test/b"}}, {"url": "https://a.test/b"}),
    ]
    old_parts, new_parts = map(list, zip(*pairs, strict=True))
    with old.stream("message/stream", message=old_message(parts=old_parts)) as events:
        task, *updates = events
    assert (task["kind"], task["history"][0]["parts"]) == ("task", old_parts)
    assert [(each["kind"], each.get("final")) for each in updates[-2:]] == [
        ("artifact-update", None),
        ("status-update", True),
    ]
    assert caller.call("GetTask", id=task["id"])["history"][0]["parts"] == new_parts
    for bad in (old_message(role="boss"), old_message(parts=[{"kind": "file", "file": 5}]), 7):
        assert old.error("message/send", message=bad)["code"] == -32602


def test_rest_gives_each_error_its_status(hub):
    caller = Caller(hub.start(DEMO, server='max_body = "64KiB"'))
    ended = caller.send(" ")["id"]
    as_text = {"content": "{}", "headers": {"Content-Type": "text/plain"}}
    for verb, path, more, status, reason in [
        ("GET", "tasks/x", {}, 404, "TASK_NOT_FOUND"),
        ("POST", f"tasks/{ended}:cancel", {}, 400, "TASK_NOT_CANCELABLE"),
        ("GET", f"tasks/{ended}:subscribe", {}, 400, "UNSUPPORTED_OPERATION"),
        ("POST", f"tasks/{ended}:subscribe", {}, 400, "UNSUPPORTED_OPERATION"),
        ("GET", f"tasks/{ended}?historyLength=-1", {}, 400, "INVALID_PARAMS"),
        ("GET", "tasks/x", {"headers": {"A2A-Version": "0.3"}}, 400, "VERSION_NOT_SUPPORTED"),
        ("GET", "tasks/x", {"headers": FORWARDED}, 401, "UNAUTHENTICATED"),
        ("DELETE", f"tasks/{ended}", {}, 405, "METHOD_NOT_FOUND"),
        ("POST", "message:send", {"content": "{"}, 400, "JSON_PARSE"),
        ("POST", "message:send", {"json": []}, 400, "INVALID_REQUEST"),
        ("POST", "message:stream", {"json": {}}, 400, "INVALID_PARAMS"),
        ("POST", "message:send", as_text, 400, "CONTENT_TYPE_NOT_SUPPORTED"),
        ("POST", "message:send", {"content": " " * 70_000}, 413, "REQUEST_TOO_LARGE"),
    ]:
        response = caller.rest(verb, path, **more)
        error = response.json()["error"]
        assert (response.status_code, error["code"]) == (status, status), error
        assert error["details"][0]["reason"] == reason
    own_type = caller.rest("GET", f"tasks/{ended}", headers={"Accept": "application/a2a+json"})
    assert own_type.headers["content-type"] == "application/a2a+json"


def test_a_caller_lists_its_own_tasks_by_their_latest_status(hub):
    hub.start(DEMO + '[agents.other]\nkind = "demo"\ndoors = ["a2a"]')
    key = bearer(make_key(hub, "acme"))
    caller, keyless = Caller(hub, headers=key), Caller(hub)
    Caller(hub, headers=bearer(make_key(hub, "rival"))).send(contextId="c")
    Caller(hub, "other", key).send(contextId="c")
    theirs = keyless.send(contextId="c")["id"]
    first, *later = [caller.send(contextId=name)["id"] for name in "ccddd"]
    done = caller.send("short", taskId=first)

    def ids(who=caller, **filters):
        return [task["id"] for task in who.call("ListTasks", **filters)["tasks"]]

    pages = [caller.call("ListTasks", pageSize=2)]
    while token := pages[-1]["nextPageToken"]:
        pages.append(caller.call("ListTasks", pageSize=2, pageToken=token))
    assert [(len(page["tasks"]), page["totalSize"]) for page in pages] == [(2, 5), (2, 5), (1, 5)]
    tasks = [task for page in pages for task in page["tasks"]]
    times = [task["status"]["timestamp"] for task in tasks]
    assert (times, tasks[0]["id"]) == (sorted(times, reverse=True), first)
    assert sorted(task["id"] for task in tasks) == sorted([first, *later])
    assert not any("artifacts" in task for task in tasks)

    assert ids(contextId="c") == [first, later[0]]
    assert ids(status=COMPLETED) == ids(statusTimestampAfter=times[0]) == [first]
    assert sorted(ids(status=ASKING)) == sorted(later)
    query = "tasks?contextId=c&includeArtifacts=true&historyLength=0"
    full, bare = caller.rest("GET", query).json()["tasks"]
    assert (full["artifacts"], bare["artifacts"], "history" in full) == (
        done["artifacts"],
        [],
        False,
    )

    assert ids(keyless, contextId="c") == [theirs]
    assert "no key" in keyless.error("ListTasks")["message"]
    for bad in ("pageSize", 0), ("pageSize", 101), ("pageToken", "x"), ("status", "DONE"):
        assert caller.error("ListTasks", **dict([bad]))["code"] == -32602


def test_a_key_with_an_agents_name_does_not_list_that_agents_calls(hub):
    scripted(
        hub, "parlor call one summarizer 'Bees carry pollen.'", f'calls = ["summarizer"]{DEMO}'
    )
    key = bearer(make_key(hub, "x"))
    assert Caller(hub, "x", key).send()["status"]["state"] == ASKING
    assert Caller(hub, headers=key).call("ListTasks")["totalSize"] == 0


def test_a_request_to_sign_in_is_auth_required_and_may_be_met_elsewhere(hub):
    caller = scripted(hub, 'parlor ask grant "Sign in at https://a.test" --auth || exit')
    task = caller.send(contextId="c")
    assert task["status"]["state"] == "TASK_STATE_AUTH_REQUIRED"
    assert "asks for authorization" in hub.run("wait", task["id"], status=3).stderr
    listed = caller.call("ListTasks", contextId="c", status="TASK_STATE_AUTH_REQUIRED")
    assert listed["totalSize"] == 1
    with caller.stream("SubscribeToTask", id=task["id"]) as events:
        next(events)
        hub.answer(task["id"], "granted")
        assert state_of(list(events)[-1]) == COMPLETED


def test_last_words_alone_go_out_as_a_plain_message(hub):
    hub.write(
        "worker.py",
        """
        import parlor

        @parlor.agent("x")
        async def x(task):
            return parlor.Reply(f"{task.message_id}: {task.text}")

        parlor.run(x)
        """,
    )
    command = json.dumps([sys.executable, "worker.py"])
    hub.start(f'[agents.x]\nkind = "worker"\ncommand = {command}\ndoors = ["a2a"]')
    sent = message("hi", messageId="m1", contextId="c")
    reply = Caller(hub, "x").call("SendMessage", message=sent)["message"]
    assert (text_of(reply), reply["contextId"], "taskId" in reply) == ("m1: hi", "c", False)
    assert [task["state"] for task in hub.json("board")] == ["completed"]
    old = Caller(hub, "x", {"A2A-Version": ""}).call("message/send", message=old_message())
    assert (old["kind"], old["role"]) == ("message", "agent")


def test_extensions_and_media_types_are_held_to_the_card(hub):
    card = """
        [agents.x.card]
        accepts = ["text/*"]
        produces = ["application/json"]
        extensions = ["urn:maybe", { uri = "urn:must", required = true, params = { n = [1] } }]
    """
    bare = scripted(hub, 'cat "$PARLOR_CONTEXT"', card)
    assert bare.card()["capabilities"]["extensions"][1]["params"] == {"n": [1]}
    assert bare.error("SendMessage", message=message())["code"] == -32008

    caller = Caller(hub, "x", {"A2A-Extensions": "urn:unknown, urn:must"})
    sent = message(metadata={"a": 1}, extensions=["urn:must"], referenceTaskIds=["t"])
    configuration = {"acceptedOutputModes": ["application/*"]}
    response = caller.post(
        "SendMessage", message=sent, metadata={"b": 2}, configuration=configuration
    )
    assert response.headers["a2a-extensions"] == "urn:must"
    task = response.json()["result"]["task"]
    assert task["history"][0] == sent | {"taskId": task["id"], "contextId": task["contextId"]}
    seen = json.loads(text_of(task["artifacts"][0]))
    extra = {
        "activeExtensions": ["urn:must"],
        "extensions": ["urn:must"],
        "referenceTaskIds": ["t"],
    }
    assert seen["metadata"] == {"a": 1, "a2a": extra | configuration | {"metadata": {"b": 2}}}
    assert seen["message_id"] == sent["messageId"]

    old = Caller(hub, "x", {"A2A-Version": "", "X-A2A-Extensions": "urn:must"})
    assert old.post("message/send", message=old_message()).headers["x-a2a-extensions"] == "urn:must"
    for params in [
        {"message": message(parts=[{"raw": "", "mediaType": "image/png"}])},
        {"message": message(), "configuration": {"acceptedOutputModes": ["image/png"]}},
    ]:
        assert caller.error("SendMessage", **params)["code"] == -32005
