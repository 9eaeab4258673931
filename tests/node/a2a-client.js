// The hand-off, by the official JavaScript clients of both versions. Arguments: the agent's URL, a text.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";

import { SendMessageRequest, Task } from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client";
import { GrpcTransportFactory } from "@a2a-js/sdk/client/grpc";
import { ClientFactory as OldClientFactory } from "a2a-sdk-0.3/client";

const [url, text] = process.argv.slice(2);

async function current(transport) {
  const client = await new ClientFactory({ transports: [transport] }).createFromUrl(url);
  return {
    client,
    request: (text, taskId) =>
      SendMessageRequest.fromJSON({
        message: { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }], taskId },
      }),
    unwrap: (event) => event.payload.value,
    plain: (task) => Task.toJSON(task),
  };
}

async function legacy() {
  return {
    client: await new OldClientFactory().createFromUrl(url),
    request: (text, taskId) => ({
      message: { kind: "message", messageId: randomUUID(), role: "user", parts: [{ kind: "text", text }], taskId },
    }),
    unwrap: (event) => event,
    plain: (task) => task,
  };
}

async function handOff({ client, request, unwrap, plain }, streams) {
  async function say(text, taskId) {
    if (!streams) return plain(await client.sendMessage(request(text, taskId)));
    const events = [];
    for await (const event of client.sendMessageStream(request(text, taskId))) events.push(unwrap(event));
    const task = await client.getTask({ id: events[0].id });
    assert.deepEqual(events.at(-1).status, task.status);
    return plain(task);
  }
  const asked = await say(text);
  const done = await say("short", asked.id);
  return {
    question: asked.status.message.parts[0].text,
    summary: done.artifacts[0].parts[0].text,
    words: done.status.message.parts[0].text,
    missing: await say("short", "nothing").catch((error) => `${error.constructor.name} ${error.message}`),
  };
}

const ways = {
  JSONRPC: await current(new JsonRpcTransportFactory()),
  "HTTP+JSON": await current(new RestTransportFactory()),
  GRPC: await current(new GrpcTransportFactory()),
  0.3: await legacy(),
};
const outcomes = {};
for (const [name, way] of Object.entries(ways)) {
  outcomes[`${name} streaming`] = await handOff(way, true);
  outcomes[`${name} blocking`] = await handOff(way, false);
}
console.log(JSON.stringify(outcomes));
