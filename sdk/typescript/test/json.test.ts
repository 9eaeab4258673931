import assert from "node:assert/strict";
import { test } from "node:test";
import { runInNewContext } from "node:vm";

import { toJson } from "../src/json.js";

function nested(depth: number): unknown {
  return JSON.parse("[".repeat(depth) + "]".repeat(depth));
}

test("what would not come back as it went is refused, with its path", () => {
  const loop: Record<string, unknown> = {};
  loop.self = loop;
  const cases: [unknown, RegExp][] = [
    [{ a: [1, NaN] }, /^It is not JSON: a\[1\] is NaN\.$/],
    [{ a: -Infinity }, /a is -Infinity/],
    [{ a: 2n ** 64n }, /a is a bigint/],
    [{ a: new Array(1) }, /a\[0\] is undefined/],
    [{ a: { toJSON: () => 1 } }, /a\.toJSON is a function/],
    [{ a: new Date() }, /a is an instance of Date/],
    [{ a: new Map([[1, 2]]) }, /a is an instance of Map/],
    [{ a: Promise.resolve() }, /a is an instance of Promise/],
    [{ a: Buffer.of(1) }, /a is an instance of Buffer/],
    [nested(64), /too deep/],
    [loop, /contains itself/],
  ];
  for (const [value, message] of cases)
    assert.throws(() => toJson(value, "It"), { name: "UsageError", message });
});

test("plain values pass, from any realm", () => {
  const shared = { n: 1 };
  const values: unknown[] = [
    nested(63),
    [shared, shared],
    { a: undefined },
    Object.create(null),
    runInNewContext("({a: [1e30]})"),
  ];
  for (const value of values) assert.equal(toJson(value, "It"), JSON.stringify(value));
});

test("half of a character is replaced, and text that looks like one is kept", () => {
  const sent = toJson({ "\udc00": ["🎨".slice(0, 1), "🎨", "\\ud83c", "\\\ud83c"] }, "It");
  assert.deepEqual(JSON.parse(sent), { "\ufffd": ["\ufffd", "🎨", "\\ud83c", "\\\ufffd"] });
});
