import { inspect } from "node:util";

import { UsageError } from "../errors.js";
import { checkText } from "../json.js";
import type { Task } from "./task.js";

/**
 * Runs from the top on each turn. What it returns, or resolves with, is the task's result: nothing, text,
 * JSON, a file or a list of files.
 */
export type Handler = (task: Task) => unknown;

/** A handler's result that is only words: the task's last message, with no artifact. */
export class Reply {
  readonly text: string;

  constructor(text: string) {
    this.text = checkText(text, "A reply");
  }
}

export interface AgentOptions {
  /** How many turns run at once. 8 by default. */
  slots?: number | undefined;
  /** The version of the agent's code, which is recorded on each turn. */
  version?: string | undefined;
}

export interface Agent {
  readonly name: string;
  readonly handler: Handler;
  readonly slots: number;
  readonly version: string | undefined;
}

/** Gives a handler to the agent of this name, which has `kind = "worker"` in `parlor.toml`. */
export function agent(name: string, handler: Handler, { slots = 8, version }: AgentOptions = {}): Agent {
  checkText(name, "An agent's name");
  if (typeof handler !== "function") {
    throw new UsageError(`The handler of \`${name}\` must be a function, not ${inspect(handler)}.`);
  }
  if (!Number.isInteger(slots) || slots < 1) {
    throw new UsageError(
      `\`slots\` of \`${name}\` must be a whole number, 1 or more, not ${inspect(slots)}.`,
    );
  }
  return { name, handler, slots, version };
}
