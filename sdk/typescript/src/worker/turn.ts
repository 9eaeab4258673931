// One turn's life: its reports, and the moment and manner of its end.
//
// No exception can get past JavaScript's `catch`. So a wait that is not over throws nothing: its promise
// never settles, and the turn suspends as soon as nothing else in it is under way.

import { AsyncLocalStorage } from "node:async_hooks";
import { setMaxListeners } from "node:events";
import { setImmediate as nextTick } from "node:timers/promises";

import { ParlorError } from "../errors.js";
import { toJson } from "../json.js";
import type { Outgoing } from "../link/messages.js";
import type * as wire from "../wire.js";
import { describe, say } from "../words.js";
import { Reply } from "./agent.js";
import { endingFor, faultOf } from "./ending.js";

/** With more reports unanswered than this, `note` makes its caller wait. */
const MOST_UNANSWERED = 256;

/** The reason of a task's signal. */
export class TurnOver extends Error {
  override name = "AbortError";
}

/** The user's code that may finish beside a wait: a step's function, or the answering of a question. */
interface Work {
  within: Work | undefined;
}

const currentWork = new AsyncLocalStorage<Work>();

export class Turn {
  /** Resolves once the hub has heard the last of this turn. */
  readonly closed: Promise<void>;
  readonly #ref: wire.TurnRef;
  readonly #post: (report: Outgoing) => void;
  readonly #abort = new AbortController();
  /** By `seq`. A turn that is stopped gives each of them nothing. */
  readonly #unanswered = new Map<number, (reply: wire.Reply | undefined) => void>();
  readonly #work = new Set<Work>();
  #close = (): void => undefined;
  #seq = 0;
  #notesAnswered: Promise<unknown> = Promise.resolve();
  /** Requests and uploads that are under way. */
  #busy = 0;
  #mustWait = false;
  #outcome: wire.Ending | undefined;
  #refusedNote: ParlorError | undefined;
  /** `ended` by its handler or by a wait; `cancelled` from outside. */
  #state: "running" | "ended" | "cancelled" = "running";
  #stopped = false;

  constructor({ task, turn }: wire.TurnRef, post: (report: Outgoing) => void) {
    this.#ref = { task, turn };
    this.#post = post;
    this.closed = new Promise((resolve) => (this.#close = resolve));
    // A handler may give the signal to any number of requests at once.
    setMaxListeners(0, this.signal);
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  /** Runs the handler, and ends the turn with what comes of it. */
  async run(handler: () => unknown, toParts: (result: unknown) => Promise<wire.Part[]>): Promise<void> {
    try {
      const value = await handler();
      if (this.#state === "ended" && this.#mustWait && !this.#refusedNote) this.#warnOfSwallowing();
      if (this.#state !== "running") return;
      this.#outcome =
        value instanceof Reply
          ? { op: "complete", result: [], message: value.text }
          : { op: "complete", result: await this.track(() => toParts(value)) };
    } catch (error) {
      this.#outcome = endingFor(error);
    }
    this.#endIfIdle();
  }

  /** Sends a report and gives its reply, unless that is `pending`. `what` names the report in errors. */
  async request(report: wire.Report, what: string): Promise<wire.Reply> {
    const reply = await this.track(() => this.#send(report, what));
    if (reply?.status === "pending") this.#mustWait = true;
    if (!reply || reply.status === "pending" || this.#state !== "running") return this.#halt();
    if (reply.status === "refused") throw refusal(reply.error, what);
    return reply;
  }

  /** Sends a report without waiting for its reply. Since nobody can catch a refusal, that fails the task. */
  async note(report: wire.Report, what: string): Promise<void> {
    if (this.#state !== "running") return this.#halt();
    const replied = this.#send(report, what).then((reply) => {
      if (reply?.status !== "refused") return;
      this.#refusedNote ??= refusal(reply.error, what);
      void this.#end({ op: "fail", error: faultOf(this.#refusedNote) });
    });
    this.#notesAnswered = Promise.all([this.#notesAnswered, replied]).then(() => undefined);
    if (this.#unanswered.size > MOST_UNANSWERED) await replied;
  }

  /** Keeps the turn from ending while `action`, which is the library's own, is under way. */
  async track<T>(action: () => Promise<T>): Promise<T> {
    if (this.#state !== "running") return this.#halt();
    this.#busy += 1;
    try {
      return await action();
    } finally {
      this.#busy -= 1;
      this.#endIfIdle();
    }
  }

  /** Like `finish`, but once the turn is bound to end, only work that is under way may begin more. */
  async work<T>(action: () => Promise<T>): Promise<T> {
    const within = currentWork.getStore();
    const isEnding = this.#mustWait || this.#outcome !== undefined;
    return isEnding && !(within && this.#work.has(within)) ? this.#halt() : this.finish(action);
  }

  /** Keeps the turn from suspending while `action`, which is the user's, runs. */
  async finish<T>(action: () => Promise<T>): Promise<T> {
    if (this.#state !== "running") return this.#halt();
    const work = { within: currentWork.getStore() };
    this.#work.add(work);
    try {
      return await currentWork.run(work, action);
    } finally {
      this.#work.delete(work);
      this.#endIfIdle();
    }
  }

  replied(seq: number, reply: wire.Reply): void {
    this.#unanswered.get(seq)?.(reply);
    this.#unanswered.delete(seq);
  }

  /** The hub has taken the turn away. */
  stop(reason: string): void {
    if (this.#state === "running") say(`Task ${this.#ref.task} was stopped: ${reason}`);
    this.#stopped = true;
    this.#cancel(reason);
    for (const settle of this.#unanswered.values()) settle(undefined);
    this.#unanswered.clear();
    this.#close();
  }

  /** Gives the turn back to the hub. */
  abandon(): void {
    if (this.#state !== "running") return;
    this.#cancel("the worker is shutting down");
    void this.#send({ op: "abandon" }, "The end of the turn", true).then(this.#close);
  }

  #cancel(reason: string): void {
    if (this.#state !== "running") return;
    this.#state = "cancelled";
    this.#abort.abort(new TurnOver(`The turn was stopped: ${reason}`));
  }

  /** Goes no further: rejects in a cancelled turn, and otherwise never settles. */
  async #halt(): Promise<never> {
    if (this.#state === "cancelled") {
      // A loop that catches this and tries again must leave room for other turns.
      await nextTick();
      throw this.signal.reason;
    }
    // The steps around this call will never finish, so the turn must not wait for them.
    for (let work = currentWork.getStore(); work; work = work.within) this.#work.delete(work);
    this.#endIfIdle();
    return new Promise<never>(() => undefined);
  }

  #endIfIdle(): void {
    if (this.#state !== "running" || this.#busy > 0 || !(this.#outcome ?? this.#mustWait)) return;
    // First let whatever was waiting for the last reply make its next request.
    setImmediate(() => {
      if (this.#busy > 0) return;
      if (this.#outcome) void this.#end(this.#outcome);
      else if (this.#work.size === 0) void this.#end({ op: "suspend" });
    });
  }

  async #end(ending: wire.Ending): Promise<void> {
    if (this.#state !== "running") return;
    this.#state = "ended";
    this.#abort.abort(new TurnOver("The turn is over."));
    if (ending.op === "complete") {
      if (this.#mustWait) this.#warnOfSwallowing();
      await this.#notesAnswered;
      if (this.#refusedNote) ending = { op: "fail", error: faultOf(this.#refusedNote) };
    }
    try {
      await this.#sendEnding(ending);
    } catch (error) {
      await this.#sendEnding(endingFor(error)).catch((last: unknown) => say(describe(last)));
    }
    this.#close();
  }

  async #sendEnding(ending: wire.Ending): Promise<void> {
    const fault = "error" in ending ? ending.error : undefined;
    if (fault) {
      const words = fault.code === "Retry" ? fault.message : fault.detail;
      const turn = `Turn ${this.#ref.turn} of task ${this.#ref.task}`;
      say(`${turn} ends with \`${ending.op}\`: ${words?.slice(0, 4_000) ?? ""}`);
    }
    const what = ending.op === "complete" ? "The handler's result" : "The end of the turn";
    const reply = await this.#send(ending, what, true);
    if (reply?.status === "refused") throw refusal(reply.error, what);
  }

  #send(report: wire.Report, what: string, ends = false): Promise<wire.Reply | undefined> {
    if (this.#stopped) return Promise.resolve(undefined);
    const json = toJson(report, what);
    const seq = (this.#seq += 1);
    return new Promise((resolve) => {
      this.#unanswered.set(seq, resolve);
      this.#post({ ...this.#ref, seq, json, ends });
    });
  }

  #warnOfSwallowing(): void {
    say(
      `The handler of task ${this.#ref.task} swallowed the end of its turn: it returned while a wait was not ` +
        "over. Its result is set aside. Await every ask, call, wait, hold and sleep, and race none of them.",
    );
  }
}

/** A refusal of the report's form or size does not say which report it means, so this does. */
function refusal(error: wire.Refusal, what: string): ParlorError {
  const isVague = error.code === "invalid" || error.code === "limit";
  return new ParlorError(isVague ? { ...error, message: `${what} was refused. ${error.message}` } : error);
}
