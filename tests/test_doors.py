"""One task through each door: it asks, the command line answers, and the door gives the result.

Each door is a generator that yields the question's text and then the result's, through its
protocol's official client where there is one.
"""

import asyncio
import uuid

import httpx
import mcp
import openai
import pytest
from a2a import types
from a2a.client import ClientConfig, create_client
from access import bearer, client, make_key
from agui import Chat, node, resolved  # noqa: F401
from amtp_peers import Sender
from harness import NO_TLS, PATIENCE
from nlip_sdk.nlip import NLIP_Factory, NLIP_Message

TEXT = "Herons wade in rivers. Herons eat fish. Cats purr."


def over_a2a(hub, key, _):
    async def using(act):
        http = httpx.AsyncClient(headers=bearer(key), timeout=PATIENCE, verify=NO_TLS)
        config = ClientConfig(streaming=False, httpx_client=http)
        async with await create_client(f"{hub.url}/agents/summarizer/", config) as agent:
            return await act(agent)

    async def send(agent):
        parts, role = [types.Part(text=TEXT)], types.Role.ROLE_USER
        message = types.Message(message_id=uuid.uuid4().hex, role=role, parts=parts)
        replies = agent.send_message(types.SendMessageRequest(message=message))
        return [reply.task async for reply in replies][-1]

    task = asyncio.run(using(send))
    yield task.status.message.parts[0].text
    done = asyncio.run(using(lambda agent: agent.get_task(types.GetTaskRequest(id=task.id))))
    yield done.artifacts[0].parts[0].text


def over_nlip(hub, key, _):
    def say(message):
        reply = client(hub, key).post("/agents/summarizer/nlip", json=message.to_dict())
        return NLIP_Message(**reply.json())

    asked = say(NLIP_Factory.create_text(TEXT))
    yield asked.extract_text()
    nothing = NLIP_Factory.create_text("")
    nothing.add_conversation_token(asked.extract_conversation_token())
    yield say(nothing).extract_text()


def over_mcp(hub, key, _):
    async def call(tool, **arguments):
        env = {"PARLOR_URL": hub.url, "PARLOR_TOKEN": key}
        relay = mcp.StdioServerParameters(command=str(hub.binary), args=["mcp"], env=env)
        async with mcp.Client(relay) as host:
            return (await host.call_tool(tool, arguments)).structured_content

    asked = asyncio.run(call("summarizer", message=TEXT))
    yield asked["question"]["text"]
    yield asyncio.run(call("task_wait", task=asked["task"]))["text"]


def over_openai(hub, key, _):
    responses = openai.OpenAI(base_url=f"{hub.url}/v1", api_key=key, timeout=PATIENCE).responses
    asked = responses.create(model="summarizer", input=TEXT)
    yield asked.output_text
    yield responses.create(model="summarizer", input="?", previous_response_id=asked.id).output_text


def over_ag_ui(hub, key, node):  # noqa: F811
    page = Chat(node, hub, "summarizer", token=key)
    [interrupt] = page.run(TEXT).interrupts
    yield interrupt["message"]
    yield "\n".join(page.run(resume=[resolved(interrupt, "?")]).said)


def over_amtp(hub, key, _):
    sender = Sender(hub, key=key)
    sender.send("summarizer@home.test", TEXT)
    yield sender.take()["payload"]["text"]
    yield sender.take()["payload"]["text"]


DOORS = {
    "a2a": over_a2a,
    "nlip": over_nlip,
    "mcp": over_mcp,
    "openai": over_openai,
    "ag-ui": over_ag_ui,
    "amtp": over_amtp,
}


@pytest.mark.parametrize("door", DOORS)
def test_a_door_gives_the_result_of_an_answer_from_the_command_line(hub, node, door):  # noqa: F811
    hub.start(f'[agents.summarizer]\nkind = "demo"\ndoors = ["{door}"]', 'domain = "home.test"')
    visit = DOORS[door](hub, make_key(hub, "visitor", agents=["summarizer"]), node)
    assert next(visit).startswith("Short or long summary?")
    [task] = hub.json("board")
    assert task["caller"] == {"kind": "stranger", "name": "visitor", "via": door}

    hub.run("answer", task["id"], "short")
    summary = hub.json("wait", task["id"])["text"]
    assert "Herons" in summary and summary != TEXT
    assert summary in next(visit)
    assert len(hub.json("board")) == 1


def test_the_table_has_every_door(hub):
    hub.configure('[agents.summarizer]\nkind = "demo"\ndoors = ["zzzzzzzz"]')
    offered = hub.run("check", status=2).stderr.split("Choose from: ")[1].split(".")[0]
    assert set(offered.split(", ")) == set(DOORS)
