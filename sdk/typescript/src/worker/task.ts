// What a handler is given.

import type { ParlorFile } from "../file.js";
import type { Actor, Content, Json, Message, Question, Result, Said, Usage } from "../types.js";

/** A step's result after it has passed through JSON, where nothing becomes `null`. */
export type Saved<T> = undefined extends T ? Exclude<T, void> | null : T;

export interface AskOptions {
  /** Ask a person, even when the caller is a stranger or an agent. */
  operator?: boolean | undefined;
  /** Marks it as a request to sign in or grant access elsewhere. */
  auth?: boolean | undefined;
  /** After this long with no answer, the question rejects with `QuestionExpired`. */
  timeoutMs?: number | undefined;
}

export interface CallOptions {
  files?: readonly ParlorFile[] | undefined;
  /** Any JSON. */
  data?: unknown;
  metadata?: object | undefined;
  /** This task's by default. */
  priority?: number | undefined;
  /** The child fails if it has not ended after this long. */
  timeoutMs?: number | undefined;
  /** Sees the child's questions first. Return an answer, or `undefined` to pass the question on. */
  onQuestion?: ((question: Question) => Content | undefined | Promise<Content | undefined>) | undefined;
}

export interface WaitOptions {
  /** With `false`, children that did not complete are among the results, and there is no `CallFailed`. */
  throwOnFailure?: boolean | undefined;
}

/** A child that has been started. */
export interface Child {
  readonly key: string;
  /** Its id. */
  readonly task: string;
}

/**
 * A task during one turn. Its `text`, `data`, `files` and `parts` are the request.
 *
 * A method that has to wait ends the turn: its promise never settles, so no `catch` or `finally` runs.
 * When the wait is over, the handler runs again from the top, and the same key then gives the outcome.
 */
export interface Task extends Readonly<Message> {
  readonly id: string;
  readonly agent: string;
  readonly thread: string;
  /** Counts from 1. */
  readonly turn: number;
  /** 1, unless the turns just before this one died. */
  readonly attempt: number;
  readonly caller: Actor;
  readonly metadata: Record<string, Json>;
  /** The caller's own id for the request, if its protocol has one. */
  readonly messageId: string | undefined;
  /** The W3C `traceparent` for spans of your own, if the task is traced. */
  readonly traceparent: string | undefined;
  /** What was said in the thread's earlier tasks, oldest first. */
  readonly history: Said[];
  /** The results of the tasks that this one comes after. */
  readonly after: Result[];
  /** Aborts when the turn is over for any reason: it was cancelled, it waits, or it has finished. */
  readonly signal: AbortSignal;

  /** Runs `action` and saves its result, which must be plain JSON. Later turns get that without running it. */
  step<T, Args extends unknown[]>(
    key: string,
    action: (...args: Args) => T,
    ...args: Args
  ): Promise<Saved<Awaited<T>>>;
  /** The same in every turn and attempt, for a service that a step may call twice. */
  idempotencyKey(key: string): string;

  /** Tells the caller how the work is going. What an earlier turn said is not said again. */
  progress(text: string): Promise<void>;
  /** Adds to the task's log, which only operators see. */
  log(text: string): Promise<void>;
  /** Adds text to this turn's draft of an artifact, `result` by default. */
  stream(text: string, options?: { name?: string | undefined }): Promise<void>;
  /** Saves a whole artifact, in place of any of that name. */
  artifact(name: string, content: Content): Promise<void>;
  /** Counts against the budget. Past it, this rejects with the code `budget`. */
  usage(spent: Partial<Usage>): Promise<void>;

  /** Gives the answer's text: with `choices`, one of them, as it is spelt here. */
  ask<const Choice extends string = string>(
    key: string,
    text: string,
    options?: AskOptions & { choices?: readonly Choice[] | undefined },
  ): Promise<NoInfer<Choice>>;
  /** Gives a value that fits the JSON Schema. It is up to you that `T` matches the schema. */
  askJson<T = Json>(key: string, text: string, schema: object | boolean, options?: AskOptions): Promise<T>;
  /** Asks a person, never a stranger, for yes or no. */
  approve(key: string, text: string, options?: Pick<AskOptions, "timeoutMs">): Promise<boolean>;

  /** Starts a child and waits for it. Rejects with `CallFailed` unless it completes. */
  call(key: string, agent: string, text?: string, options?: CallOptions): Promise<Result>;
  /** Starts a child, to `wait` for later. */
  start(key: string, agent: string, text?: string, options?: CallOptions): Promise<Child>;
  /** Waits until the children have all ended, and gives their results in the same order. */
  wait<const Children extends readonly Child[]>(
    children: Children,
    options?: WaitOptions,
  ): Promise<{ -readonly [Index in keyof Children]: Result }>;

  /** Takes a named lock, and keeps it across turns until it is released or the task ends. */
  hold(name: string): Promise<void>;
  release(name: string): Promise<void>;
  /** Has the hold while `action` runs. It is released when `action` returns, but not if that waits or throws. */
  holding<T>(name: string, action: () => T): Promise<Awaited<T>>;
  /** Waits without taking up a slot. */
  sleep(key: string, ms: number): Promise<void>;
}
