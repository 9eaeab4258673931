import { randomUUID } from "node:crypto";

import { decodeEvent, decodeQuestion, decodeTask } from "./decode.js";
import { gatherClues, Locator } from "./discovery.js";
import { contentParts, requestParts } from "./encode.js";
import { UsageError } from "./errors.js";
import type { ParlorFile } from "./file.js";
import { Api, asParlorError, parseReply } from "./http.js";
import { checkPriority, checkText, wholeAmount } from "./json.js";
import { readEvents } from "./sse.js";
import type { Content, Question, TaskEvent, TaskInfo, Why } from "./types.js";
import type * as wire from "./wire.js";

export interface ClientOptions {
  /** By default `PARLOR_URL`, or else from `.parlor/hub.json`. */
  url?: string | undefined;
  /** By default `PARLOR_TOKEN`, or else from `.parlor/hub.json`. */
  token?: string | undefined;
  /** How long a request keeps trying while the hub is away. A minute by default. */
  patienceMs?: number | undefined;
}

export interface RequestOptions {
  signal?: AbortSignal | undefined;
}

export interface AnswerOptions extends RequestOptions {
  /** Sending the same key and content again gives the first outcome. A random one by default. */
  key?: string | undefined;
}

export interface SendOptions extends AnswerOptions {
  files?: readonly ParlorFile[] | undefined;
  /** Any JSON. */
  data?: unknown;
  metadata?: object | undefined;
  /** A thread's id, or a name of your own for one. A new thread by default. */
  thread?: string | undefined;
  /** Tasks that must complete first. */
  after?: readonly (string | { id: string })[] | undefined;
  /** Higher goes first. */
  priority?: number | undefined;
  /** The task fails if it has not ended by then: a time, or a duration from now such as `"2h"`. */
  deadline?: Date | string | undefined;
}

export interface FollowOptions extends RequestOptions {
  /** The `seq` of the last event that you have seen. */
  after?: number | undefined;
}

export interface RetryOptions extends RequestOptions {
  /** Keep no steps, answers or calls. */
  fresh?: boolean | undefined;
  /** Keep only what came before this step. */
  fromStep?: string | undefined;
}

/** Starts, follows and answers tasks. Wherever a task is taken, so is its id or a unique prefix of that. */
export class Client {
  readonly #api: Api;

  constructor(options: ClientOptions = {}) {
    this.#api = new Api(new Locator(gatherClues(options)), options.patienceMs);
  }

  /** Starts a task, and resolves once the hub has stored it. */
  async send(agent: string, text = "", options: SendOptions = {}): Promise<TaskInfo> {
    const { data, files, metadata, thread, deadline, key = randomUUID(), signal } = options;
    const body = {
      agent,
      metadata,
      thread,
      after: options.after?.map(idOf),
      priority: checkPriority(options.priority),
      deadline: deadline instanceof Date ? deadline.toISOString() : deadline,
      key,
      parts: await requestParts({ text, data, files }, this.#api, signal),
    };
    return decodeTask(await this.#api.post("/tasks", body, { signal }), this.#api);
  }

  async get(task: string | { id: string }, { signal }: RequestOptions = {}): Promise<TaskInfo> {
    return decodeTask(await this.#api.get(pathOf(task), signal), this.#api);
  }

  /**
   * Gives the task's events until it ends or asks, and then returns the task. Once it has reached the
   * hub, it rides out any outage, with no event lost or repeated.
   */
  async *follow(
    task: string | { id: string },
    options: FollowOptions = {},
  ): AsyncGenerator<TaskEvent, TaskInfo, void> {
    const { signal } = options;
    const path = `${pathOf(task)}/stream?until=question`;
    let after = wholeAmount(options.after ?? 0, "`after`");
    let outage = this.#api.outage(signal);
    for (;;) {
      let cause: unknown = "it closed the stream";
      try {
        const stream = await this.#api.open(`${path}&after=${after}`, { signal });
        outage = this.#api.outage(signal, Infinity);
        for await (const { name, data } of readEvents(stream)) {
          if (name === "task") return decodeTask(parseReply(data) as wire.Task, this.#api);
          if (name !== "event") continue;
          const event = decodeEvent(parseReply(data) as wire.Event, this.#api);
          after = event.seq;
          yield event;
        }
      } catch (error) {
        cause = error;
      }
      await outage.endure(asParlorError(cause, signal));
    }
  }

  /** Gives the task once it has ended, in whatever state, or has a question open. */
  async wait(task: string | { id: string }, { signal }: RequestOptions = {}): Promise<TaskInfo> {
    const { id, seq } = await this.get(task, { signal });
    const events = this.follow(id, { after: seq, signal });
    for (;;) {
      const next = await events.next();
      if (next.done) return next.value;
    }
  }

  /** Answers a question, or the only open question of a task. */
  async answer(to: string | { id: string }, answer: Content, options: AnswerOptions = {}): Promise<Question> {
    const { key = randomUUID(), signal } = options;
    const body = { to: idOf(to), key, parts: await contentParts(answer, this.#api, signal) };
    return decodeQuestion(await this.#api.post("/answers", body, { signal }), this.#api);
  }

  /** Cancels the task and its descendants. */
  cancel(task: string | { id: string }, { signal }: RequestOptions = {}): Promise<TaskInfo> {
    return this.#act(task, "cancel", {}, signal);
  }

  pause(task: string | { id: string }, { signal }: RequestOptions = {}): Promise<TaskInfo> {
    return this.#act(task, "pause", {}, signal);
  }

  resume(task: string | { id: string }, { signal }: RequestOptions = {}): Promise<TaskInfo> {
    return this.#act(task, "resume", {}, signal);
  }

  /** Gives a new task in place of one that has ended. It keeps saved steps, answers and completed calls. */
  retry(task: string | { id: string }, { fresh, fromStep, signal }: RetryOptions = {}): Promise<TaskInfo> {
    return this.#act(task, "retry", { fresh, from_step: fromStep }, signal);
  }

  async why(task: string | { id: string }, { signal }: RequestOptions = {}): Promise<Why> {
    return this.#api.get(`${pathOf(task)}/why`, signal);
  }

  /** The oldest 1,000 open questions that wait for a person or a stranger. */
  async inbox({ signal }: RequestOptions = {}): Promise<Question[]> {
    const questions = await this.#api.get<wire.Question[]>("/questions", signal);
    return questions.map((question) => decodeQuestion(question, this.#api));
  }

  async #act(
    task: string | { id: string },
    action: string,
    body: object,
    signal?: AbortSignal,
  ): Promise<TaskInfo> {
    const request = { signal, once: action === "retry" };
    return decodeTask(await this.#api.post(`${pathOf(task)}/${action}`, body, request), this.#api);
  }
}

function idOf(item: string | { id: string }): string {
  return checkText(typeof item === "object" ? item.id : item, "An id");
}

function pathOf(task: string | { id: string }): string {
  const id = idOf(task);
  // These would name another route, however they were escaped.
  if (/^\.{0,2}$/.test(id)) throw new UsageError(`"${id}" is not a task's id.`);
  return `/tasks/${encodeURIComponent(id)}`;
}
