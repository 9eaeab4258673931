import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { test } from "node:test";

import { readEvents } from "../src/sse.js";

async function read(...chunks: Uint8Array[]): Promise<string[][]> {
  const events = [];
  for await (const { name, data } of readEvents(Readable.from(chunks))) events.push([name, data]);
  return events;
}

test("events are the same wherever the stream is split", async () => {
  const bytes = Buffer.from(
    "\ufeffevent: task\r\ndata: é🎨\u2028\r\ndata:  b: c\r\n\r\n:\n\nevent: lost\n\nid: 4\rdata\r\rdata:x\n\n",
  );
  const expected = [
    ["task", "é🎨\u2028\n b: c"],
    ["message", ""],
    ["message", "x"],
  ];
  for (let at = 0; at <= bytes.length; at++) {
    assert.deepEqual(await read(bytes.subarray(0, at), bytes.subarray(at)), expected, `split at ${at}`);
  }
  assert.deepEqual(await read(...[...bytes].map((byte) => Buffer.of(byte))), expected);
});

test("an event that is cut short is left out", async () => {
  assert.deepEqual(await read(Buffer.from("data: 1\n\ndata: 2\n")), [["message", "1"]]);
});
