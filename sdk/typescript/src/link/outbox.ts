import { turnId, type TurnRef } from "../wire.js";
import type { Outgoing } from "./messages.js";

/** The most reports that are on their way over one connection. */
const WINDOW = 512;

function keyOf(report: TurnRef & { seq: number }): string {
  return `${turnId(report)}/${report.seq}`;
}

/** Keeps each report, in order, until it has had its reply. */
export class Outbox {
  #sent = new Map<string, Outgoing>();
  #unsent = new Map<string, Outgoing>();
  /** One of these broke the connection. They go one at a time, so that a second break names it. */
  readonly #suspects = new Set<string>();

  add(report: Outgoing): void {
    this.#unsent.set(keyOf(report), report);
  }

  /** The report to send now, if there is one and there is room. */
  next(): Outgoing | undefined {
    if (this.#sent.size >= (this.#suspects.size > 0 ? 1 : WINDOW)) return undefined;
    for (const [key, report] of this.#unsent) {
      this.#unsent.delete(key);
      this.#sent.set(key, report);
      return report;
    }
    return undefined;
  }

  /** Takes out the report that a reply is for. */
  settle(reply: TurnRef & { seq: number }): Outgoing | undefined {
    const key = keyOf(reply);
    const report = this.#sent.get(key);
    this.#sent.delete(key);
    this.#suspects.delete(key);
    return report;
  }

  forget(turn: TurnRef): void {
    for (const reports of [this.#sent, this.#unsent]) {
      for (const [key, report] of reports) {
        if (report.task !== turn.task || report.turn !== turn.turn) continue;
        reports.delete(key);
        this.#suspects.delete(key);
      }
    }
  }

  /** The connection is gone, so all that was sent must be sent again. */
  rewind(): void {
    this.#unsent = new Map([...this.#sent, ...this.#unsent]);
    this.#sent = new Map();
  }

  /** The hub could not read a frame, and does not say which. Gives the report if it can only be one. */
  blame(): Outgoing | undefined {
    if (this.#sent.size === 1) return [...this.#sent.values()][0];
    for (const key of this.#sent.keys()) this.#suspects.add(key);
    return undefined;
  }
}
