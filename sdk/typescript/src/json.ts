// Checks what is sent, so that a bad value is an error where it was given, not a frame that the hub cannot read.

import { inspect } from "node:util";

import { UsageError } from "./errors.js";

/** The hub's limit, less one for the frame around a report. */
const MAX_DEPTH = 63;

/** Like `JSON.stringify`, but refuses what would not come back as it went. `what` begins the error. */
export function toJson(value: unknown, what: string): string {
  const flaw = findFlaw(value, 1);
  if (flaw) throw new UsageError(`${what} is not JSON: ${flaw.replace(/^\./, "")}.`);
  return withoutLoneSurrogates(JSON.stringify(value));
}

/** The path to the first flaw, and what it is. */
function findFlaw(value: unknown, depth: number): string | undefined {
  if (value === null || typeof value === "string" || typeof value === "boolean") return undefined;
  if (typeof value === "number") return Number.isFinite(value) ? undefined : ` is ${value}`;
  if (typeof value !== "object") return value === undefined ? " is undefined" : ` is a ${typeof value}`;
  if (depth > MAX_DEPTH) return " is nested too deep, or contains itself";

  const isArray = Array.isArray(value);
  if (!isArray && !isPlain(value)) {
    const kind = (value as { constructor?: { name?: string } }).constructor?.name ?? "a class";
    return ` is an instance of ${kind}; turn it into plain objects, arrays and strings`;
  }
  for (const [key, item] of isArray ? value.entries() : Object.entries(value)) {
    const flaw = item === undefined && !isArray ? undefined : findFlaw(item, depth + 1);
    if (flaw) return (isArray ? `[${key}]` : `.${key}`) + flaw;
  }
  return undefined;
}

/** Does not compare with `Object.prototype`, which differs from one realm to another. */
function isPlain(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** Half of a character, as `slice` can leave, is not Unicode. It becomes U+FFFD, as it does in UTF-8. */
function withoutLoneSurrogates(json: string): string {
  if (!json.includes("\\ud")) return json;
  return json.replace(/\\\\|\\ud[89a-f]../g, (escape) => (escape === "\\\\" ? escape : "\ufffd"));
}

export function checkText(value: unknown, what: string): string {
  if (typeof value === "string") return value;
  throw new UsageError(`${what} must be a string, not ${inspect(value)}.`);
}

/** Checks an amount, such as milliseconds, and rounds it up. */
export function wholeAmount(value: number, what: string): number {
  if (value >= 0 && value <= Number.MAX_SAFE_INTEGER) return Math.ceil(value);
  throw new UsageError(`${what} must be a finite number, 0 or more, not ${inspect(value)}.`);
}

export function optionalAmount(value: number | undefined, what: string): number | undefined {
  return value === undefined ? undefined : wholeAmount(value, what);
}

export function checkPriority(value: number | undefined): number | undefined {
  if (value === undefined || (value | 0) === value) return value;
  throw new UsageError(`\`priority\` must be a 32-bit integer, not ${inspect(value)}.`);
}

/** The fields of an object that came from outside, or none if the text is not one. */
export function parseFields(text: string): Record<string, unknown> {
  try {
    return { ...(JSON.parse(text) as object) };
  } catch {
    return {};
  }
}
