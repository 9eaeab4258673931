"""The official A2A clients, of both versions and languages, at the door."""

import asyncio
import json
import random
import subprocess
import sys

import grpc
import pytest
from a2a import types
from a2a.types import Role, TaskState
from a2a.utils.errors import TaskNotCancelableError, TaskNotFoundError
from a2a_door import BINDINGS, NO_PROXY, OLD_SDK, QUESTION, TEXT, official, say, scripted
from access import make_key
from google.protobuf.json_format import MessageToDict, ParseDict
from harness import DEMO, PATIENCE, ROOT, clean_env

pytestmark = pytest.mark.usefixtures("on_sqlite")

# With no front agent, gRPC finds its agent by the tenant alone.
TWO = DEMO + '[agents.other]\nkind = "human"\ndoors = ["a2a"]'
WEBHOOKS = 'allow_private = ["127.0.0.1"]'


@pytest.mark.parametrize("binding", BINDINGS)
def test_python_streams_the_hand_off(hub, binding):
    hub.start(TWO)

    async def hand_off():
        async with official(f"{hub.url}/agents/summarizer/", binding=binding) as client:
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


@pytest.mark.parametrize("binding", BINDINGS)
def test_python_finds_the_front_agent_and_goes_on_after_a_kill(hub, binding):
    hub.start(DEMO)

    async def send(text, **ids):
        async with official(hub.url, streaming=False, binding=binding) as client:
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


@pytest.mark.parametrize("binding", BINDINGS)
def test_python_uses_every_other_operation(hub, binding):
    caller = scripted(hub, 'parlor ask more "More?" || exit', server=WEBHOOKS)
    data = {"list": [1, 2.5, None, True], "empty": {}}
    parts = [
        types.Part(raw=random.Random(1).randbytes(200_000), filename="big", media_type="a/b"),
        types.Part(url="https://a.test/b"),
        ParseDict({"data": data, "metadata": {"k": "v"}}, types.Part()),
        types.Part(text=""),
    ]
    sent = types.Message(message_id="m", context_id="c", role=Role.ROLE_USER, parts=parts)

    async def use():
        async with official(caller.url, streaming=False, binding=binding) as client:
            [reply] = [
                it async for it in client.send_message(types.SendMessageRequest(message=sent))
            ]
            task = reply.task
            assert list(task.history[0].parts) == parts
            assert MessageToDict(task.history[0].parts[2])["data"] == data
            found = await client.list_tasks(
                types.ListTasksRequest(
                    context_id="c",
                    status=TaskState.TASK_STATE_INPUT_REQUIRED,
                    status_timestamp_after=task.status.timestamp,
                    include_artifacts=True,
                )
            )
            assert (list(found.tasks), found.total_size) == ([task], 1)

            ids = {"task_id": task.id, "id": "hook"}
            config = types.TaskPushNotificationConfig(**ids, url=f"{hub.url}/healthz", token="t")
            listing = types.ListTaskPushNotificationConfigsRequest(task_id=task.id)
            lookup = types.GetTaskPushNotificationConfigRequest(**ids)
            assert await client.create_task_push_notification_config(config) == config
            assert await client.get_task_push_notification_config(lookup) == config
            assert (await client.list_task_push_notification_configs(listing)).configs == [config]
            for _ in range(2):
                removal = types.DeleteTaskPushNotificationConfigRequest(**ids)
                await client.delete_task_push_notification_config(removal)
            with pytest.raises(TaskNotFoundError):
                await client.get_task_push_notification_config(lookup)

        async with official(caller.url, binding=binding) as client:
            events = client.subscribe(types.SubscribeToTaskRequest(id=task.id))
            assert (await anext(events)).task == task
            canceled = await client.cancel_task(types.CancelTaskRequest(id=task.id))
            assert [it.status_update.status async for it in events][-1] == canceled.status
            done = (await say(client, "hi"))[0].task.id
            await say(client, "no", task_id=done)
            with pytest.raises(TaskNotCancelableError):
                await client.cancel_task(types.CancelTaskRequest(id=done))

    asyncio.run(use())


def test_grpc_checks_keys_and_refuses_bad_requests(hub):
    hub.start(TWO + "\ncard = { extended = { skills = ['secret'] } }", 'max_body = "128KiB"')
    key = [("authorization", f"Bearer {make_key(hub, 'acme')}")]
    get = types.GetTaskRequest(tenant="summarizer", id="x").SerializeToString()
    long = types.GetTaskRequest(tenant="summarizer", id="x" * 100_000).SerializeToString()
    extended = types.GetExtendedAgentCardRequest(tenant="other").SerializeToString()
    with grpc.insecure_channel(hub.url.removeprefix("http://"), NO_PROXY) as channel:

        def call(method, request, metadata=()):
            send = channel.unary_unary(f"/lf.a2a.v1.A2AService/{method}")
            return send(request, metadata=metadata, timeout=PATIENCE)

        card = types.AgentCard.FromString(call("GetExtendedAgentCard", extended, key))
        assert (card.skills[-1].id, len(card.signatures)) == ("secret", 1)
        assert card.security_schemes["bearer"].http_auth_security_scheme.scheme == "Bearer"
        for request, status, words in [
            (("GetExtendedAgentCard", extended), "UNAUTHENTICATED", "needs a key"),
            (("GetTask", get, [("authorization", "Bearer x")]), "UNAUTHENTICATED", "not valid"),
            (("GetTask", long, [("authorization", "Bearer x")]), "UNAUTHENTICATED", "not valid"),
            (("GetTask", long), "NOT_FOUND", "no task"),
            (("GetTask", long * 2), "RESOURCE_EXHAUSTED", "128 KiB"),
            (("GetTask", get, [("a2a-version", "2.0")]), "FAILED_PRECONDITION", "2.0"),
            (("GetTask", get[:-1]), "INVALID_ARGUMENT", "cut short"),
            (("GetTask", b""), "NOT_FOUND", "Several agents"),
            (("Dance", b""), "UNIMPLEMENTED", "Dance"),
        ]:
            with pytest.raises(grpc.RpcError) as raised:
                call(*request)
            assert raised.value.code().name == status
            assert words in raised.value.details()


def run(*argv, **env):
    done = subprocess.run(
        argv, env=clean_env(**env), capture_output=True, text=True, timeout=PATIENCE
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def check(outcomes, ways):
    assert list(outcomes) == [f"{way} {how}" for way in ways for how in ("streaming", "blocking")]
    for outcome in outcomes.values():
        assert outcome["question"] == QUESTION
        assert ("bees" in outcome["summary"].lower(), '"short"' in outcome["words"]) == (True, True)
        assert "NotFound" in outcome["missing"] or "-32001" in outcome["missing"]


def test_python_0_3_finishes_the_hand_off(hub):
    hub.start(TWO, WEBHOOKS)
    client = ROOT / "tests/a2a_old_client.py"
    check(run(sys.executable, client, f"{hub.url}/agents/summarizer/", TEXT, **OLD_SDK), ["0.3"])


def test_javascript_of_both_versions_finishes_the_hand_off(hub):
    hub.start(TWO)
    client = ROOT / "tests/node/a2a-client.js"
    check(run("node", client, f"{hub.url}/agents/summarizer/", TEXT), [*BINDINGS, "0.3"])
