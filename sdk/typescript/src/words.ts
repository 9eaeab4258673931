import { writeSync } from "node:fs";
import { inspect } from "node:util";

import { ParlorError } from "./errors.js";

/** An error's message, with the hub's hint if it has one. JavaScript can throw any value. */
export function describe(error: unknown): string {
  if (error instanceof ParlorError && error.hint) return `${error.message} ${error.hint}`;
  if (!(error instanceof Error)) return typeof error === "string" ? error : inspect(error);
  // A connection that fails on several addresses has no message of its own.
  const causes: unknown[] = error instanceof AggregateError ? error.errors : [];
  return error.message || causes.map(describe).join("; ") || error.name;
}

/** Writes to stderr directly, since a thread's `console` waits for the main thread, which may be blocked. */
export function say(text: string): void {
  try {
    writeSync(2, `parlor: ${text.replace(/[^\P{Cc}\n\t]/gu, "\ufffd")}\n`);
  } catch {
    // A full or closed stderr is no reason to stop working.
  }
}
