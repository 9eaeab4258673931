import { appendFileSync, existsSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";

import {
  CallFailed,
  Fail,
  type Handler,
  ParlorFile,
  QuestionExpired,
  Reject,
  Reply,
  Retry,
  type Task,
} from "../src/index.js";

type Scenario = (task: Task, arg: string, version: string) => unknown;

function mark(line: string): void {
  appendFileSync("marks.txt", `${line}\n`);
}

async function gate({ signal }: Task): Promise<void> {
  try {
    while (!existsSync("open")) await delay(10, undefined, { signal });
  } catch (error) {
    mark("stopped");
    throw error;
  }
}

function markedStep(task: Task, key: string, { gated = false } = {}): Promise<string> {
  return task.step(key, async () => {
    mark(key);
    if (gated) await gate(task);
    return key;
  });
}

function splitWord(text: string): [string, string] {
  const [word = "", ...rest] = text.split(" ");
  return [word, rest.join(" ")];
}

const askStyle = (task: Task) => task.ask("style", "Ink or oil?");

const scenarios: Record<string, Scenario> = {
  echo: (_, arg) => arg,
  nothing: () => undefined,
  describe: (task) => ({
    id: task.id,
    thread: task.thread,
    turn: task.turn,
    attempt: task.attempt,
    caller: task.caller.kind,
    text: task.text,
    data: task.data ?? null,
    metadata: task.metadata,
    parts: task.parts.length,
    history: task.history.map(({ role, text }) => `${role}: ${text}`),
    after: task.after.map(({ text }) => text),
    key: task.idempotencyKey("pay"),
  }),
  async steps(task, _, version) {
    mark("top");
    const one = await markedStep(task, "one");
    await task.progress("halfway");
    const two = await markedStep(task, "two", { gated: true });
    await task.log("nearly there");
    return `${one} ${two} from ${version}`;
  },
  async paint(task, _, version) {
    const sketch = await markedStep(task, "sketch");
    await task.progress("sketched");
    if (version === "2") await markedStep(task, "prime");
    return `${sketch} in ${await askStyle(task)}`;
  },
  ask: askStyle,
  async both(task) {
    const all = [
      task.ask("a", "First?"),
      task.ask("b", "Second?"),
      markedStep(task, "slow", { gated: true }),
    ];
    return (await Promise.all(all)).join(" ");
  },
  choose: (task) => task.ask("style", "Which style?", { choices: ["Ink", "Oil paint"] }),
  form: (task) =>
    task.askJson("size", "What size?", {
      type: "object",
      properties: { width: { type: "integer" } },
      required: ["width"],
    }),
  approve: async (task) => ((await task.approve("ship", "Ship it?")) ? "approved" : "declined"),
  operator: (task) => task.ask("code", "Which code?", { operator: true }),
  async signin(task) {
    await task.ask("signin", "Sign in first.", { auth: true });
    return new Reply(`Welcome, ${task.messageId ?? "nobody"}.`);
  },
  async expire(task, arg) {
    try {
      return await task.ask("late", "Still there?", { timeoutMs: 50 });
    } catch (error) {
      if (error instanceof QuestionExpired && arg === "catch") return "expired";
      throw error;
    }
  },
  swallow(task) {
    // No `catch` sees the end of a turn, so the only way to swallow it is not to await the question.
    const answer = askStyle(task);
    return task.turn === 1 ? "swallowed" : answer;
  },
  async twice(task) {
    await markedStep(task, "same");
    await markedStep(task, "same");
  },
  unjson: (task) => task.step("odd", () => NaN),
  async huge(task) {
    await task.step("big", () => "x".repeat(2_000_000));
  },
  crash() {
    mark("crash");
    throw new Error("secret-detail");
  },
  fail(_, arg) {
    throw new Fail(arg);
  },
  reject(_, arg) {
    throw new Reject(arg);
  },
  retry({ attempt }) {
    if (attempt === 1) throw new Retry("not yet", { afterMs: 10 });
    return `attempt ${attempt}`;
  },
  block() {
    mark("blocking");
    while (!existsSync("open")) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
    return "unblocked";
  },
  async files(task) {
    await task.artifact(
      "sizes",
      task.files.map(({ size }) => size),
    );
    const copy = async (file: ParlorFile) =>
      ParlorFile.from((await file.read()).reverse(), {
        name: `copy-${file.name ?? ""}`,
        mediaType: file.mediaType,
      });
    return Promise.all(task.files.map(copy));
  },
  async stream(task) {
    await task.stream(`draft ${task.attempt}:`);
    for (let i = 0; i < 2000; i++) await task.stream(` ${i}`);
    if (task.attempt === 1) throw new Retry("again", { afterMs: 10 });
  },
  async spend(task, arg) {
    await task.usage({ tokens: Number(arg), cost: 0.25 });
    return "spent";
  },
  async sleep(task, arg) {
    mark("top");
    await task.sleep("nap", Number(arg));
    return "rested";
  },
  async insomnia(task) {
    for (let i = 0; ; i++) await task.sleep(`nap-${i}`, 1);
  },
  async hold(task, arg) {
    for (const name of arg.split(" ")) {
      await task.hold(name);
      await task.ask(name, `Got ${name}?`);
    }
    return "held";
  },
  async scoped(task, arg) {
    await task.holding(arg, () => task.ask("in", "Inside?"));
    await task.ask("out", "Outside?");
    return "left";
  },
  call: async (task, arg) => `got ${(await task.call("child", ...splitWord(arg))).text}`,
  async forward(task, arg) {
    const options = { files: task.files, data: { n: 1 }, metadata: { from: "parent" }, priority: 7 };
    const { files, data } = await task.call("child", "helper", arg, options);
    return files.length > 0 ? files : data;
  },
  async rescue(task, arg) {
    try {
      return (await task.call("child", "helper", arg, { timeoutMs: arg === "ask" ? 1000 : undefined })).text;
    } catch (error) {
      if (!(error instanceof CallFailed)) throw error;
      return `${error.result.state}: ${error.result.message ?? ""}`;
    }
  },
  async fan(task, arg) {
    const children = await Promise.all(
      arg.split(",").map((text, i) => task.start(`child-${i}`, "helper", text)),
    );
    const results = await task.wait(children, { throwOnFailure: false });
    return results.map(({ state, text }) => `${state}:${text}`);
  },
  async boss(task, arg) {
    const result = await task.call("child", "helper", arg, {
      onQuestion: ({ text }) => (text === "Ink or oil?" ? "oil" : undefined),
    });
    return `got ${result.text}`;
  },
  recurse: async (task) => (await task.call("again", "helper", "recurse")).text,
};

export function handlerFor(version: string): Handler {
  return (task) => {
    const [name, arg] = splitWord(task.text);
    const scenario = scenarios[name];
    if (!scenario) throw new Reject(`There is no scenario \`${name}\`.`);
    return scenario(task, arg, version);
  };
}
