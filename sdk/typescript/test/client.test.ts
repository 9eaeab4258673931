// The client against a hub that breaks off at chosen moments.

import assert from "node:assert/strict";
import type { ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { test, type TestContext } from "node:test";

import { Client, UsageError } from "../src/index.js";
import { listen } from "./scripted-hub.js";

type Move = (response: ServerResponse) => unknown;

const TASK = { id: "t1", state: "completed", created_at: "2030-01-01T00:00:00Z" };
const cut: Move = (response) => response.destroy();
const succeed: Move = (response) => response.end(JSON.stringify(TASK));
const draining: Move = (response) =>
  response.writeHead(503).end('{"error": {"code": "unavailable", "message": "The hub is stopping."}}');
const event = (seq: number) => `event: event\ndata: {"seq": ${seq}}\n\n`;

/** A client whose requests get these responses, one each. */
async function play(t: TestContext, moves: Move[], patienceMs?: number) {
  const requests: { url: string | undefined; body: string }[] = [];
  const { url } = await listen(t, (request, response) => {
    void text(request).then((body) => moves[requests.push({ url: request.url, body }) - 1]?.(response));
  });
  return { client: new Client({ url, token: "key", patienceMs }), requests };
}

test("send tries again with the same made-up key", async (t) => {
  const { client, requests } = await play(t, [cut, draining, succeed]);
  const task = await client.send("main", "hello");
  assert.deepEqual([task.createdAt, task.questions, task.text], [TASK.created_at, [], ""]);
  assert.deepEqual(requests, [requests[0], requests[0], requests[0]]);
  assert.match(requests[0]?.body ?? "", /"key":"[^"]+"/);
});

test("retry is not sent again if it may have arrived", async (t) => {
  const { client, requests } = await play(t, [draining, cut, succeed]);
  await assert.rejects(client.retry("t1"), { code: "unavailable" });
  assert.equal(requests.length, 2);
});

test("a request gives up when its time is spent", async (t) => {
  const { client } = await play(t, [draining], 0);
  await assert.rejects(client.get("t1"), { code: "unavailable", message: "The hub is stopping." });
});

test("follow goes on after the last whole event, however long the outage", async (t) => {
  const halfway: Move = (response) =>
    response.write(`${event(1)}event: event\ndata: {"se`, () => cut(response));
  const closed: Move = (response) => response.end(event(2));
  const ended: Move = (response) =>
    response.end(`event: novel\ndata: 1\n\nevent: task\ndata: ${JSON.stringify(TASK)}\n\n`);
  const { client, requests } = await play(t, [halfway, draining, closed, ended], 0);
  const seen = [];
  for await (const { seq } of client.follow("t1")) seen.push(seq);
  assert.deepEqual(seen, [1, 2]);
  assert.deepEqual(
    requests.map(({ url }) => url?.at(-1)),
    ["0", "1", "1", "2"],
  );
});

test("a follower that breaks off or is aborted closes its connection", async (t) => {
  const closings: Promise<unknown>[] = [];
  const endless: Move = (response) => {
    closings.push(new Promise((resolve) => response.on("close", resolve)));
    response.write(event(1));
  };
  const { client } = await play(t, [endless, endless]);
  for await (const { seq } of client.follow("t1")) if (seq === 1) break;

  const [abort, reason] = [new AbortController(), new Error("enough")];
  const events = client.follow("t1", { signal: abort.signal });
  await events.next();
  abort.abort(reason);
  await assert.rejects(events.next(), reason);
  assert.equal((await Promise.all(closings)).length, 2);
});

test("an id never names another route", async (t) => {
  const { client, requests } = await play(t, [succeed]);
  for (const id of ["", ".", ".."]) await assert.rejects(client.get(id), UsageError);
  await client.get("../agents?x");
  assert.equal(requests[0]?.url, "/api/v1/tasks/..%2Fagents%3Fx");
});

test("a server that is no hub gives a clear error", async (t) => {
  const { client } = await play(t, [(r) => r.end("<html>"), (r) => r.writeHead(404).end("<html>")]);
  await assert.rejects(client.inbox(), { message: /not JSON/, hint: /PARLOR_URL/ });
  await assert.rejects(client.inbox(), { message: /HTTP 404/, hint: /PARLOR_URL/ });
});
