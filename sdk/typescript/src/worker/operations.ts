// A task's methods, as reports.

import { decodeMessage, decodeQuestion, decodeResult } from "../decode.js";
import { contentParts, requestParts } from "../encode.js";
import { CallFailed, ParlorError, QuestionExpired, UsageError } from "../errors.js";
import type { Api } from "../http.js";
import { checkPriority, checkText, optionalAmount, toJson, wholeAmount } from "../json.js";
import type { Content, Result, Usage } from "../types.js";
import type * as wire from "../wire.js";
import type { AskOptions, CallOptions, Child, Task, WaitOptions } from "./task.js";
import type { Turn } from "./turn.js";

export function createTask(frame: wire.Turn, turn: Turn, api: Api): Task {
  const operations = new Operations(frame, turn, api);
  const { task: id, agent, thread, attempt, caller, metadata } = frame;
  return {
    ...decodeMessage(frame.parts, api),
    ...{ id, agent, thread, turn: frame.turn, attempt, caller, metadata, signal: turn.signal },
    messageId: frame.message_id,
    traceparent: frame.traceparent,
    history: frame.history.map(({ role, parts }) => ({ role, ...decodeMessage(parts, api) })),
    after: frame.after.map((result) => decodeResult(result, api)),
    idempotencyKey: (key) => `${id}:${key}`,
    step: (key, action, ...args) => patient(operations.step(key, () => action(...args))),
    progress: (text) => patient(operations.note("progress", text)),
    log: (text) => patient(operations.note("log", text)),
    stream: (text, options) => patient(operations.stream(text, options?.name)),
    artifact: (name, content) => patient(operations.artifact(name, content)),
    usage: (spent) => patient(operations.usage(spent)),
    ask: <Choice>(key: string, text: string, options: AskOptions & Pick<wire.Ask, "choices"> = {}) =>
      patient(
        operations
          .ask(key, text, { choices: options.choices }, options)
          .then((answer) => answer.text as Choice),
      ),
    askJson: <T>(key: string, text: string, schema: object | boolean, options?: AskOptions) =>
      patient(operations.ask(key, text, { schema }, options).then(({ data = null }) => data as T)),
    approve: (key, text, options) =>
      patient(operations.ask(key, text, { approval: true }, options).then((answer) => answer.text === "yes")),
    call: (...request) => patient(operations.call(...request)),
    start: (...request) => patient(operations.start(...request)),
    wait: (children, options) => patient(operations.wait(children, options)),
    hold: (name) => patient(operations.hold("hold", name)),
    release: (name) => patient(operations.hold("release", name)),
    holding: (name, action) => patient(operations.holding(name, action)),
    sleep: (key, ms) => patient(operations.sleep(key, ms)),
  };
}

/**
 * A handler may make two promises and end its turn on the first. If the second has been rejected, that is
 * for a later turn to see, and must not end the process as an unhandled rejection.
 */
function patient<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => undefined);
  return promise;
}

class Operations {
  readonly #used = new Set<string>();
  readonly #answerers = new Map<string, CallOptions["onQuestion"]>();
  /** By artifact: the first half of a character whose second half is yet to be streamed. */
  readonly #halves = new Map<string, string>();
  readonly #slept: Set<string>;

  constructor(
    private readonly frame: wire.Turn,
    private readonly turn: Turn,
    private readonly api: Api,
  ) {
    this.#slept = new Set(frame.slept);
  }

  async step<T>(key: string, action: () => unknown): Promise<T> {
    this.#use("step", key);
    if (Object.hasOwn(this.frame.steps, key)) return this.frame.steps[key] as T;
    const runAndSave = async () => {
      const what = `The result of step \`${key}\``;
      const { value } = JSON.parse(toJson({ value: (await action()) ?? null }, what)) as { value: T };
      await this.turn.request({ op: "step", key, value }, what);
      return value;
    };
    return this.turn.work(runAndSave).catch((error: unknown) => {
      // Nothing was saved, so the handler may try the step again.
      this.#used.delete(key);
      throw error;
    });
  }

  async note(op: "progress" | "log", text: string): Promise<void> {
    const what = `The text for \`${op}\``;
    await this.turn.note({ op, text: checkText(text, what) }, what);
  }

  async stream(piece: string, name = "result"): Promise<void> {
    const what = `The text for the stream \`${checkText(name, "An artifact's name")}\``;
    const joined = (this.#halves.get(name) ?? "") + checkText(piece, what);
    const end = joined.length - Number(/[\ud800-\udbff]/.test(joined.slice(-1)));
    this.#halves.set(name, joined.slice(end));
    await this.turn.note({ op: "stream", name, text: joined.slice(0, end) }, what);
  }

  async artifact(name: string, content: Content): Promise<void> {
    const what = `The artifact \`${checkText(name, "An artifact's name")}\``;
    await this.turn.request({ op: "artifact", name, parts: await this.#parts(content) }, what);
  }

  async usage({ tokens = 0, cost = 0 }: Partial<Usage>): Promise<void> {
    wholeAmount(cost, "`cost`");
    await this.turn.request({ op: "usage", tokens: wholeAmount(tokens, "`tokens`"), cost }, "The usage");
  }

  async ask(key: string, text: string, form: wire.Ask, options: AskOptions = {}): Promise<wire.Answer> {
    const what = this.#use("question", key);
    const timeout_ms = optionalAmount(options.timeoutMs, "`timeoutMs`");
    const { operator, auth } = options;
    const ask = { key, text: checkText(text, what), ...form, operator, auth, timeout_ms };
    const reply = await this.turn.request({ op: "ask", ...ask }, what);
    if (reply.status === "answered") return reply.answer;
    throw reply.status === "expired" ? new QuestionExpired(key) : unexpected(reply);
  }

  async call(key: string, agent: string, text?: string, options?: CallOptions): Promise<Result> {
    const [result] = await this.wait<[Result]>([await this.start(key, agent, text, options)]);
    return result;
  }

  async start(key: string, agent: string, text = "", options: CallOptions = {}): Promise<Child> {
    const what = this.#use("call", key);
    const { data, files, metadata, onQuestion } = options;
    this.#answerers.set(key, onQuestion);
    const start = {
      key,
      agent: checkText(agent, "An agent's name"),
      metadata,
      answers: onQuestion !== undefined,
      priority: checkPriority(options.priority),
      timeout_ms: optionalAmount(options.timeoutMs, "`timeoutMs`"),
      parts: await this.turn.track(() => requestParts({ text, data, files }, this.api, this.turn.signal)),
    };
    const reply = await this.turn.request({ op: "start", ...start }, what);
    if (reply.status !== "started") throw unexpected(reply);
    return { key, task: reply.task };
  }

  async wait<Results>(
    children: readonly Child[],
    { throwOnFailure = true }: WaitOptions = {},
  ): Promise<Results> {
    const keys = children.map(({ key }) => checkText(key, "The key of a child from `await task.start(...)`"));
    for (;;) {
      const reply = await this.turn.request({ op: "wait", keys }, "The wait");
      if (reply.status === "ended") {
        const results = reply.results.map((result) => decodeResult(result, this.api));
        const failed = results.find(({ state }) => state !== "completed");
        if (failed && throwOnFailure) throw new CallFailed(failed);
        return results as Results;
      }
      if (reply.status !== "asked") throw unexpected(reply);
      for (const { call, question } of reply.questions) await this.#answer(call, question);
    }
  }

  async hold(op: "hold" | "release", name: string): Promise<void> {
    await this.turn.request({ op, name }, `The hold \`${checkText(name, "A hold's name")}\``);
  }

  async holding<T>(name: string, action: () => T): Promise<Awaited<T>> {
    await this.hold("hold", name);
    const value = await action();
    await this.hold("release", name);
    return value;
  }

  async sleep(key: string, ms: number): Promise<void> {
    const what = this.#use("sleep", key);
    const report = { op: "sleep", key, ms: wholeAmount(ms, what) } as const;
    if (!this.#slept.has(key)) await this.turn.request(report, what);
  }

  /** Counts as work even beside a wait: the hub has shown the question, and would wake the task for it again. */
  async #answer(call: string, question: wire.Question): Promise<void> {
    const answerer = this.#answerers.get(call);
    const answer = await this.turn.finish(async () => answerer?.(decodeQuestion(question, this.api)));
    const report: wire.Report =
      answer === undefined
        ? { op: "pass", question: question.id }
        : { op: "answer", question: question.id, parts: await this.#parts(answer) };
    await this.turn.request(report, `The answer to the call \`${call}\``);
  }

  #parts(content: Content): Promise<wire.Part[]> {
    return this.turn.track(() => contentParts(content, this.api, this.turn.signal));
  }

  /** Claims a key, and gives the words that name its operation in errors. */
  #use(kind: string, key: string): string {
    const what = `The ${kind} \`${checkText(key, `The key of a ${kind}`)}\``;
    if (this.#used.has(key)) {
      throw new UsageError(
        `The key \`${key}\` is used twice in one turn. Give each step, question, call and sleep its own.`,
      );
    }
    this.#used.add(key);
    return what;
  }
}

function unexpected({ status }: wire.Reply): ParlorError {
  const message = `The hub gave the unexpected reply \`${status}\`.`;
  return new ParlorError({ code: "internal", message, hint: "Upgrade the `parlor` package." });
}
