// Losing the connection, and shutting down.

import assert from "node:assert/strict";
import { test } from "node:test";

import { agent, serve } from "../src/index.js";
import { beginTurn, latch, listen, OK, refused, TURN } from "./scripted-hub.js";

test("after a reconnect, only the unanswered reports go again, in order and with their old seq", async (t) => {
  const offline = latch();
  const { peer, accept } = await beginTurn(t, async (task) => {
    await task.step("answered", () => 1);
    await task.progress("one");
    await task.log("two");
    await offline.opened;
    await task.step("while-offline", () => 3);
  });
  await peer.expect("step", OK);
  const unanswered = [await peer.expect("progress"), await peer.expect("log")];
  peer.socket.terminate();

  const next = await accept();
  offline.open();
  assert.deepEqual(await next.welcome(), [TURN]);
  assert.deepEqual([await next.expect("progress", OK), await next.expect("log", OK)], unanswered);
  assert.equal((await next.expect("step", OK)).seq, 4);
  const complete = await next.expect("complete");
  next.socket.terminate();

  const last = await accept();
  await last.welcome();
  assert.deepEqual(await last.expect("complete", OK), complete);
  last.socket.close();
  assert.deepEqual(await (await accept()).welcome(), []);
});

test("a frame that the hub cannot read is found among the others, and only it is refused", async (t) => {
  const { peer, accept } = await beginTurn(t, async (task) => {
    const outcomes = await Promise.allSettled([task.hold("good"), task.hold("bad"), task.hold("fine")]);
    return outcomes.map(({ status }) => status);
  });
  const error = { code: "invalid", message: "The JSON has the wrong shape." };
  for (let i = 0; i < 3; i++) await peer.expect("hold");
  peer.say("error", { error });

  const second = await accept();
  await second.welcome();
  await second.expect("hold", OK);
  assert.equal((await second.expect("hold")).report.name, "bad");
  second.say("error", { error });

  const third = await accept();
  await third.welcome();
  assert.equal((await third.expect("hold", OK)).report.name, "fine");
  const { result } = (await third.expect("complete", OK)).report;
  assert.deepEqual(result, [{ data: ["fulfilled", "rejected", "fulfilled"] }]);
});

test("a report that the hub could not store is offered again", async (t) => {
  const { peer } = await beginTurn(t, () => "kept");
  const first = await peer.expect("complete", refused("unavailable", "The disk is full."));
  assert.deepEqual(await peer.expect("complete", OK), first);
});

test("at shutdown, a running turn and one that was on its way are both abandoned", async (t) => {
  const { peer, shutdown, served } = await beginTurn(t, (task) => task.step("a", () => 1));
  const step = await peer.expect("step");
  shutdown.abort();
  await peer.hear("drain");
  const running = await peer.expect("abandon");
  peer.giveTurn({ task: "t2" });
  assert.equal((await peer.expect("abandon", OK)).task, "t2");
  peer.reply(step);
  peer.reply(running);
  await served;
});

test("serve outlasts a proxy's 502, and rejects when the token is refused", async (t) => {
  const statuses = [502, 401];
  const { url } = await listen(t, (_, response) => {
    const status = statuses.shift() ?? 500;
    const error = { code: "unauthorized", message: "That token is not known." };
    response.writeHead(status).end(status === 401 ? JSON.stringify({ error }) : "<h1>Bad gateway</h1>");
  });
  const served = serve(
    agent("main", () => "unused"),
    { url, token: "wrong" },
  );
  await assert.rejects(served, {
    code: "unauthorized",
    message: "That token is not known.",
    hint: /PARLOR_TOKEN/,
  });
});
