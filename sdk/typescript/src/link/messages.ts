// What the main thread, which runs handlers, and the link thread, which keeps the sockets, tell each other.

import type { Clues } from "../discovery.js";
import type * as wire from "../wire.js";

export interface Greeting {
  agent: string;
  slots: number;
  version: string | undefined;
}

/** The link thread's `workerData`. Messages name an agent by its place in `agents`. */
export interface Setup {
  clues: Clues;
  agents: Greeting[];
}

export interface Outgoing extends wire.TurnRef {
  seq: number;
  /** The report, as JSON. */
  json: string;
  /** Once the hub has accepted it, the turn is over. */
  ends: boolean;
}

export type ToLink = ({ type: "report" } & Outgoing) | { type: "drain" | "pong" };

export type FromLink = wire.TurnFrame | { type: "ping" } | { type: "fatal"; error: wire.Refusal };

export interface Addressed<Message> {
  agent: number;
  message: Message;
}
