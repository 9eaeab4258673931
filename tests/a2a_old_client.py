"""The hand-off, by the official Python client for A2A 0.3. Arguments: the agent's URL, a text."""

import asyncio
import json
import sys
import uuid

import httpx
from a2a import types
from a2a.client import ClientConfig, ClientFactory
from a2a.client.errors import A2AClientJSONRPCError


async def say(client, text, task=None):
    parts = [types.Part(root=types.TextPart(text=text))]
    sent = types.Message(message_id=uuid.uuid4().hex, role="user", parts=parts, task_id=task)
    return [task async for task, _ in client.send_message(sent)][-1]


async def hand_off(url, text, streaming):
    async with httpx.AsyncClient(timeout=60) as http:
        config = ClientConfig(streaming=streaming, httpx_client=http)
        client = await ClientFactory.connect(url, config)
        asked = await say(client, text)
        assert asked.status.state == types.TaskState.input_required
        done = await say(client, "short", asked.id)
        assert await client.get_task(types.TaskQueryParams(id=done.id))

        authentication = {"schemes": ["Bearer"], "credentials": "c"}
        hook = types.PushNotificationConfig(id="h", url=url, authentication=authentication)
        hook = types.TaskPushNotificationConfig(task_id=done.id, push_notification_config=hook)
        assert await client.set_task_callback(hook) == hook
        lookup = types.GetTaskPushNotificationConfigParams(id=done.id)
        assert await client.get_task_callback(lookup) == hook
        missing = ""
        try:
            await say(client, "short", "nothing")
        except A2AClientJSONRPCError as error:
            missing = str(error.error.code)
    return {
        "question": asked.status.message.parts[0].root.text,
        "summary": done.artifacts[0].parts[0].root.text,
        "words": done.status.message.parts[0].root.text,
        "missing": missing,
    }


ways = {"0.3 streaming": True, "0.3 blocking": False}
print(json.dumps({way: asyncio.run(hand_off(*sys.argv[1:], ways[way])) for way in ways}))
