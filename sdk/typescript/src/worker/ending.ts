// How what a handler throws ends its turn.

import { inspect } from "node:util";

import { CallFailed, Fail, ParlorError, QuestionExpired, Reject, Retry, UsageError } from "../errors.js";
import { optionalAmount } from "../json.js";
import type { Fault } from "../types.js";
import type { Ending } from "../wire.js";
import { describe } from "../words.js";

/** The hub keeps no more than this, and an ending must fit in a frame. */
const MESSAGE_CHARS = 2_000;
const DETAIL_CHARS = 32_000;

export function endingFor(error: unknown): Ending {
  if (error instanceof Fail) return { op: "fail", message: error.message.slice(0, DETAIL_CHARS) };
  if (error instanceof Reject) return { op: "reject", message: error.message.slice(0, DETAIL_CHARS) };
  if (wouldHappenAgain(error)) return { op: "fail", error: faultOf(error) };
  try {
    const afterMs = error instanceof Retry ? error.afterMs : undefined;
    return { op: "retry", error: faultOf(error), after_ms: optionalAmount(afterMs, "`afterMs`") };
  } catch (misuse) {
    return { op: "fail", error: faultOf(misuse) };
  }
}

function wouldHappenAgain(error: unknown): boolean {
  if (error instanceof ParlorError) return error.code !== "unavailable" && error.code !== "internal";
  return error instanceof UsageError || error instanceof CallFailed || error instanceof QuestionExpired;
}

export function faultOf(error: unknown): Fault {
  return {
    code: codeOf(error),
    message: describe(error).slice(0, MESSAGE_CHARS),
    detail: inspect(error, { depth: 1 }).slice(0, DETAIL_CHARS),
  };
}

function codeOf(error: unknown): string {
  if (error instanceof ParlorError) return error.code;
  if (!(error instanceof Error)) return "Error";
  // Many subclasses leave `name` as it was.
  return error.name === "Error" ? error.constructor.name || "Error" : error.name;
}
