// How turns end. node:test fails a test in which a rejection goes unhandled.

import assert from "node:assert/strict";
import { test } from "node:test";

import { type Handler, Retry } from "../src/index.js";
import { beginTurn, latch, OK, PENDING, refused, TURN } from "./scripted-hub.js";

test("no catch, finally or allSettled sees a wait, and the signal says that the turn is over", async (t) => {
  const seen: string[] = [];
  const { peer } = await beginTurn(t, async (task) => {
    task.signal.addEventListener("abort", () => seen.push("abort"));
    try {
      await Promise.allSettled([task.ask("a", "A?").catch(() => seen.push("catch")), task.sleep("b", 0.5)]);
    } finally {
      seen.push("finally");
    }
  });
  await peer.expect("ask", PENDING);
  assert.equal((await peer.expect("sleep", PENDING)).report.ms, 1);
  await peer.expect("suspend", OK);
  assert.deepEqual(seen, ["abort"]);
});

test("a call beside a question is started and waited for in the same turn", async (t) => {
  const { peer } = await beginTurn(t, (task) => Promise.all([task.ask("a", "A?"), task.call("b", "critic")]));
  await peer.expect("ask", PENDING);
  await peer.expect("start", { status: "started", task: "t2" });
  await peer.expect("wait", PENDING);
  await peer.expect("suspend", OK);
});

test("a running step and its inner steps are saved beside a wait, but no new step begins", async (t) => {
  const { peer } = await beginTurn(t, async (task) => {
    void task.ask("a", "A?");
    await task.step("outer", async () => {
      await task.usage({ tokens: 1 });
      return task.step("inner", () => 1);
    });
    await task.step("later", () => 2);
  });
  await peer.expect("ask", PENDING);
  await peer.expect("usage", OK);
  assert.equal((await peer.expect("step", OK)).report.key, "inner");
  assert.equal((await peer.expect("step", OK)).report.key, "outer");
  await peer.expect("suspend", OK);
});

test("a wait inside steps suspends the turn", async (t) => {
  const { peer } = await beginTurn(t, (task) =>
    task.step("a", () => task.step("b", () => task.ask("c", "C?"))),
  );
  await peer.expect("ask", PENDING);
  await peer.expect("suspend", OK);
});

test("a rejection that the turn never comes to is not unhandled", async (t) => {
  const { peer } = await beginTurn(t, async (task) => {
    const [first, second] = [task.ask("a", "A?"), task.ask("b", "B?")];
    return [await first, await second];
  });
  await peer.expect("ask", PENDING);
  await peer.expect("ask", { status: "expired" });
  await peer.expect("suspend", OK);
});

test("a stopped turn unwinds, and reports nothing more", async (t) => {
  const caught = latch<unknown>();
  const { peer } = await beginTurn(t, async (task) => {
    if (task.turn === 2) return;
    await task.step("a", () => 1).catch(() => task.progress("too late").catch(caught.open));
  });
  await peer.expect("step");
  peer.say("stop", { ...TURN, reason: "It was canceled." });
  assert.match(String(await caught.opened), /^AbortError: .*It was canceled/);
  peer.giveTurn({ turn: 2 });
  assert.equal((await peer.expect("complete", OK)).turn, 2);
});

test("steps are found by their own keys, pass through JSON, and may be tried again", async (t) => {
  const handler: Handler = async (task) => [
    await task.step("saved", () => assert.fail("it ran again")),
    await task.step("constructor", () => Promise.reject(new Error("flaky"))).catch(() => "caught"),
    await task.step("constructor", (n: number) => ({ n, gone: undefined }), 2).then(Object.keys),
    (await task.step("nothing", (): void => undefined)) satisfies null,
  ];
  const { peer } = await beginTurn(t, handler, { steps: { saved: null } });
  assert.deepEqual((await peer.expect("step", OK)).report.value, { n: 2 });
  assert.equal((await peer.expect("step", OK)).report.value, null);
  assert.deepEqual((await peer.expect("complete", OK)).report.result, [
    { data: [null, "caught", ["n"], null] },
  ]);
});

test("a character that is streamed in two halves arrives whole", async (t) => {
  const { peer } = await beginTurn(t, async (task) => {
    for (const piece of ["a\ud83c", "\udfa8b"]) await task.stream(piece);
  });
  assert.equal((await peer.expect("stream", OK)).report.text, "a");
  assert.equal((await peer.expect("stream", OK)).report.text, "🎨b");
  await peer.expect("complete", OK);
});

test("a refused stream fails the task, although nothing awaited its reply", async (t) => {
  const { peer } = await beginTurn(t, (task) => task.stream("x", { name: "" }));
  await peer.expect("stream", refused("invalid", "The name is empty."));
  assert.match((await peer.expect("fail", OK)).report.error?.message ?? "", /stream.*The name is empty/);
});

test("a handler that streams faster than the hub stores is held back", async (t) => {
  let streamed = 0;
  const { peer } = await beginTurn(t, async (task) => {
    for (; streamed < 1000; streamed++) await task.stream("x");
  });
  const first = await peer.expect("stream");
  assert.ok(streamed < 300, `${streamed} were streamed with no reply`);
  peer.reply(first);
  for (let i = 1; i < 1000; i++) await peer.expect("stream", OK);
  await peer.expect("complete", OK);
});

class QuotaError extends Error {}

const endings: [string, Handler, string, string, RegExp][] = [
  ["a subclass of Error", () => Promise.reject(new QuotaError("spent")), "retry", "QuotaError", /spent/],
  ["a result that is not JSON", () => ({ at: new Date() }), "fail", "UsageError", /result.*data\.at.*Date/],
  ["a result that fits no frame", () => "x".repeat(2 << 20), "fail", "limit", /result.*max_body/],
  ["a negative sleep", (task) => task.sleep("nap", -1), "fail", "UsageError", /`nap`.*-1/],
  ["progress that is not text", (task) => task.progress(7 as never), "fail", "UsageError", /progress.*7/],
  [
    "a retry after NaN",
    () => Promise.reject(new Retry("", { afterMs: NaN })),
    "fail",
    "UsageError",
    /afterMs/,
  ],
  [
    "an error too large for a frame",
    () => Promise.reject(new Error("x".repeat(2 << 20))),
    "retry",
    "Error",
    /x/,
  ],
];

for (const [what, handler, op, code, message] of endings) {
  test(`${what} ends the turn with ${op}`, async (t) => {
    const { peer } = await beginTurn(t, handler);
    const { report } = await peer.expect(op, OK);
    assert.equal(report.error?.code, code);
    assert.match(report.error.message, message);
    assert.equal(report.message, undefined, "strangers see `message`");
  });
}
