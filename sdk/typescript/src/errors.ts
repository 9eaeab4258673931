import type { Result } from "./types.js";

/** The hub refused a request, or (with the code `unavailable`) could not be reached. */
export class ParlorError extends Error {
  override name = "ParlorError";
  /** From an open set, such as `unknown_agent`, `unfit` and `budget`. */
  readonly code: string;
  /** The next step. */
  readonly hint: string | undefined;

  constructor({ code, message, hint }: { code: string; message: string; hint?: string | undefined }) {
    super(message);
    this.code = code;
    this.hint = hint;
  }
}

/** The library was given something that it cannot use. Uncaught in a handler, it fails the task. */
export class UsageError extends Error {
  override name = "UsageError";
}

/** Nobody answered in time. */
export class QuestionExpired extends Error {
  override name = "QuestionExpired";

  constructor(readonly key: string) {
    super(`The question \`${key}\` expired with no answer.`);
  }
}

/** A child ended without completing. */
export class CallFailed extends Error {
  override name = "CallFailed";

  constructor(readonly result: Result) {
    const why = result.error?.message ?? result.message;
    const ended = `The call to \`${result.agent}\` (task ${result.task}) ended as ${result.state}`;
    super(why ? `${ended}: ${why}` : `${ended}.`);
  }
}

/** Throw it to fail the task at once. The caller, even a stranger, sees the message. */
export class Fail extends Error {
  override name = "Fail";
}

/** Throw it to decline the task. The caller, even a stranger, sees the message. */
export class Reject extends Error {
  override name = "Reject";
}

/** Throw it to spend an attempt and run again, after `afterMs` or the usual back-off. */
export class Retry extends Error {
  override name = "Retry";
  readonly afterMs: number | undefined;

  constructor(message: string, options: ErrorOptions & { afterMs?: number | undefined } = {}) {
    super(message, options);
    this.afterMs = options.afterMs;
  }
}
