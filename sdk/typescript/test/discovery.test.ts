import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test, type TestContext } from "node:test";

import { gatherClues, type GivenAddress, Locator } from "../src/discovery.js";

const OWNER = { url: "http://127.0.0.1:7001", token: "owner" };
const OTHER_URL = "http://127.0.0.1:7002";

/** A hub's folder, and locators that start two folders below it. */
function project(t: TestContext) {
  const root = mkdtempSync(join(tmpdir(), "parlor-"));
  t.after(() => rmSync(root, { recursive: true }));
  const write = (folder: string, content: object | string) => {
    mkdirSync(join(root, folder, ".parlor"), { recursive: true });
    const path = join(root, folder, ".parlor/hub.json");
    writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
    return path;
  };
  write(".", OWNER);
  const locator = (env = {}, given: GivenAddress = {}) =>
    new Locator(gatherClues(given, env, join(root, "a/b")));
  return { write, locator };
}

test("options come before the environment, and that before the file", (t) => {
  const { locator } = project(t);
  const env = { PARLOR_URL: `${OTHER_URL}/fleet/`, PARLOR_TOKEN: "env\n" };
  assert.deepEqual(locator({ PARLOR_URL: "" }).locate(), OWNER);
  assert.deepEqual(locator(env).locate(), { url: `${OTHER_URL}/fleet`, token: "env" });
  assert.deepEqual(locator(env, OWNER).locate(), OWNER);
  assert.deepEqual(locator({ PARLOR_TOKEN: "env" }).locate(), { url: OWNER.url, token: "env" });
});

test("the file's token goes only to the file's URL", (t) => {
  const { locator } = project(t);
  assert.deepEqual(locator({ PARLOR_URL: `${OWNER.url}/` }).locate(), OWNER);
  assert.throws(() => locator({ PARLOR_URL: OTHER_URL }).locate(), {
    code: "unauthorized",
    hint: /PARLOR_TOKEN/,
  });
});

test("a turn never reads the file", (t) => {
  const { locator } = project(t);
  assert.throws(() => locator({ PARLOR_TASK: "t1", PARLOR_URL: OWNER.url }).locate(), {
    code: "unauthorized",
  });
});

test("the file is read anew, and a hub further up does not take a stopped one's place", (t) => {
  const { locator, write } = project(t);
  const path = write("a", { ...OWNER, token: "inner" });
  const inner = locator();
  assert.equal(inner.locate().token, "inner");
  rmSync(path);
  assert.throws(() => inner.locate(), { code: "unavailable", hint: /parlor up/ });
  write("a", '{"url": "http://');
  assert.throws(() => inner.locate(), { code: "unavailable", message: /hub\.json/ });
  write("a", { url: OTHER_URL, token: "inner" });
  assert.equal(inner.locate().url, OTHER_URL);
});

test("a bad URL or token is named at once", (t) => {
  const { locator } = project(t);
  assert.throws(() => locator({}, { url: "localhost:7410", token: "x" }).locate(), {
    code: "invalid",
    message: /localhost:7410/,
  });
  assert.throws(() => locator({}, { ...OWNER, token: "a\nb" }).locate(), { code: "unauthorized" });
});
