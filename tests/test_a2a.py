"""The A2A door, driven by the official client and by hand."""

import asyncio
import base64
import contextlib
import json
import random
import sys
import uuid

import httpx
import pytest
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.types import Role, TaskState
from a2a.utils.errors import TaskNotFoundError
from harness import DEMO, PATIENCE, ROOT, until

TEXT = "Bees carry pollen. Pollen lets orchards fruit. Orchards need bees. Rain fell on Monday."
QUESTION = "Short or long summary?"
ASKING, COMPLETED = "TASK_STATE_INPUT_REQUIRED", "TASK_STATE_COMPLETED"
FORWARDED = {"X-Forwarded-For": "203.0.113.9"}
GATED = """
parlor progress started
until [ -e gate ]; do sleep 0.05; done
parlor progress opened
echo finished
"""


def message(text=TEXT, **fields):
    return {"messageId": uuid.uuid4().hex, "role": "ROLE_USER", "parts": [{"text": text}]} | fields


def text_of(holder):
    return "".join(part.get("text", "") for part in holder["parts"])


def state_of(event):
    [body] = event.values()
    return body.get("status", {}).get("state")


class Caller:
    def __init__(self, hub, agent="summarizer", headers=None):
        self.url = f"{hub.url}/agents/{agent}/"
        self.options = {"headers": {"A2A-Version": "1.0"} | (headers or {}), "timeout": PATIENCE}

    def post(self, method, **params):
        request = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}
        return httpx.post(self.url, json=request, **self.options)

    def call(self, method, **params):
        reply = self.post(method, **params).raise_for_status().json()
        assert (reply["id"], reply.get("error")) == (7, None)
        return reply["result"]

    def error(self, method, **params):
        reply = self.post(method, **params).raise_for_status().json()
        assert (reply["id"], reply.get("result")) == (7, None)
        return reply["error"]

    def send(self, text=TEXT, configuration=None, **fields):
        sent = message(text, **fields)
        return self.call("SendMessage", message=sent, configuration=configuration)["task"]

    @contextlib.contextmanager
    def stream(self, method, **params):
        request = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}
        with httpx.stream("POST", self.url, json=request, **self.options) as response:
            assert response.headers["content-type"] == "text/event-stream", response.read()
            lines = (line for line in response.iter_lines() if line.startswith("data:"))
            replies = (json.loads(line[5:]) for line in lines)
            yield (reply.get("result", reply) for reply in replies)


def scripted(hub, script, more=""):
    hub.write("agent.sh", "#!/bin/sh\n" + script)
    hub.start(f'[agents.x]\nkind = "command"\ncommand = ["./agent.sh"]\ndoors = ["a2a"]\n{more}')
    return Caller(hub, "x")


@contextlib.asynccontextmanager
async def official(url, streaming=True):
    http = httpx.AsyncClient(timeout=PATIENCE)
    config = ClientConfig(streaming=streaming, httpx_client=http)
    async with await create_client(url, config) as client:
        yield client


async def say(client, text, **ids):
    parts = [types.Part(text=text)]
    sent = types.Message(message_id=uuid.uuid4().hex, role=Role.ROLE_USER, parts=parts, **ids)
    return [event async for event in client.send_message(types.SendMessageRequest(message=sent))]


def test_the_official_client_streams_the_hand_off(hub):
    hub.start(DEMO)

    async def hand_off():
        async with official(f"{hub.url}/agents/summarizer/") as client:
            first = await say(client, TEXT)
            task = first[0].task
            second = await say(client, "short, please", task_id=task.id, context_id=task.context_id)
            with pytest.raises(TaskNotFoundError):
                await client.get_task(types.GetTaskRequest(id="nothing"))
            return first, second, await client.get_task(types.GetTaskRequest(id=task.id))

    first, second, task = asyncio.run(hand_off())
    for events in (first, second):
        assert events[0].task.id == task.id
        statuses = [event.status_update.status for event in events]
        progress = [
            s for s in statuses if s.state == TaskState.TASK_STATE_WORKING and s.message.parts
        ]
        assert len(progress) == 2
    asked, ended = first[-1].status_update.status, second[-1].status_update.status
    assert (asked.state, asked.message.parts[0].text) == (
        TaskState.TASK_STATE_INPUT_REQUIRED,
        QUESTION,
    )
    assert ended.state == TaskState.TASK_STATE_COMPLETED
    assert "short, please" in ended.message.parts[0].text
    [update] = [event.artifact_update for event in second if event.HasField("artifact_update")]
    assert (update.append, update.last_chunk) == (False, True)
    assert "bees" in update.artifact.parts[0].text.lower()
    assert (list(task.artifacts), task.status) == ([update.artifact], ended)
    assert [said.role for said in task.history] == [Role.ROLE_USER, Role.ROLE_AGENT] * 2


def test_the_official_client_finds_the_front_agent_and_goes_on_after_a_kill(hub):
    hub.start(DEMO)

    async def send(text, **ids):
        async with official(hub.url, streaming=False) as client:
            [event] = await say(client, text, **ids)
            return event.task

    asked = asyncio.run(send(TEXT))
    assert asked.status.message.parts[0].text == QUESTION
    hub.kill()
    hub.start()
    done = asyncio.run(send("long", task_id=asked.id))
    assert (done.id, done.context_id) == (asked.id, asked.context_id)
    assert done.status.state == TaskState.TASK_STATE_COMPLETED
    assert '"long"' in done.status.message.parts[0].text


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


def test_the_card_is_served_at_each_of_its_paths(hub):
    hub.start(DEMO + '[agents.private]\nkind = "demo"')
    paths = ["/.well-known/agent-card.json", "/.well-known/agent.json"]
    found = [
        httpx.get(hub.url + top + path) for top in ("", "/agents/summarizer") for path in paths
    ]
    card, tag = found[0].json(), found[0].headers["etag"]
    assert all(each.json() == card for each in found)
    assert card["supportedInterfaces"][0]["url"] == f"{hub.url}/agents/summarizer/"
    assert card["description"] and card["defaultInputModes"] and card["defaultOutputModes"]
    assert all(card["skills"][0][field] for field in ("id", "name", "description", "tags"))
    assert "securitySchemes" not in card
    assert httpx.get(found[0].url, headers={"If-None-Match": f'"x", W/{tag}'}).status_code == 304
    assert httpx.get(f"{hub.url}/agents/private{paths[0]}").status_code == 404
    assert Caller(hub, "private").post("GetTask", id="x").status_code == 404
    assert "`summarizer`" in Caller(hub, "sumarizer").post("GetTask").json()["error"]["message"]


def test_a_forwarded_request_needs_a_key_unless_the_agent_is_anonymous(hub):
    hub.start(DEMO + '[agents.open]\nkind = "demo"\ndoors = ["a2a"]\nanonymous = true')
    for key in ({}, {"Authorization": "Bearer wrong"}):
        refused = Caller(hub, headers=FORWARDED | key).post("SendMessage", message=message())
        assert (refused.status_code, refused.headers["www-authenticate"]) == (401, "Bearer")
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
    assert task["status"].keys() == {"state", "timestamp"}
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


def test_what_is_not_offered_gets_its_own_error(hub):
    caller = Caller(hub.start(DEMO))
    assert caller.error("ListTasks")["code"] == -32004
    assert caller.error("GetExtendedAgentCard")["code"] == -32004
    assert caller.error("Dance")["code"] == -32601
    push = {"taskPushNotificationConfig": {"url": "https://example.com/hook"}}
    assert caller.error("SendMessage", message=message(), configuration=push)["code"] == -32003
    error = caller.error("CreateTaskPushNotificationConfig")
    assert error["data"][0]["reason"] == "PUSH_NOTIFICATION_NOT_SUPPORTED"

    for version, method, code in [
        ("0.3", "GetTask", -32009),
        ("1.1", "GetTask", -32009),
        ("", "tasks/get", -32009),
        ("", "GetTask", -32001),
        ("1.0.1", "GetTask", -32001),
    ]:
        assert Caller(hub, headers={"A2A-Version": version}).error(method, id="x")["code"] == code
    with Caller(hub, headers={"A2A-Version": ""}).stream("message/stream") as events:
        assert [event["error"]["code"] for event in events] == [-32009]
