import { hostname } from "node:os";
import { setTimeout as delay } from "node:timers/promises";

import type { Locator } from "../discovery.js";
import type { ParlorError } from "../errors.js";
import { asParlorError } from "../http.js";
import * as wire from "../wire.js";
import { describe, say } from "../words.js";
import { Connection } from "./connection.js";
import type { FromLink, Greeting, Outgoing, ToLink } from "./messages.js";
import { Outbox } from "./outbox.js";

const REMIND_MS = 30_000;
const RESEND_MS = 500;
/** After `welcome`, these blame one frame. Before it, that frame can only be the `hello`. */
const BAD_FRAME = ["invalid", "limit"];
const HOPELESS = ["unauthorized", "forbidden", "unknown_agent", "unsupported_version"];

/** Keeps one agent connected, and carries its turns from one connection to the next. */
export class Link {
  readonly #turns = new Map<string, wire.TurnRef>();
  readonly #outbox = new Outbox();
  #open: { connection: Connection; maxFrameBytes: number } | undefined;
  #resending: NodeJS.Timeout | undefined;
  #draining = false;
  #complainedAt = -Infinity;
  /** Heartbeats since the main thread last showed that it runs. */
  #unansweredPings = 0;

  constructor(
    private readonly greeting: Greeting,
    private readonly locator: Locator,
    private readonly post: (message: FromLink) => void,
  ) {}

  take(message: ToLink): void {
    switch (message.type) {
      case "report":
        if (this.#turns.has(wire.turnId(message))) this.#outbox.add(message);
        this.#flush();
        break;
      case "drain":
        this.#draining = true;
        this.#open?.connection.send('{"type":"drain"}');
        break;
      case "pong":
        this.#unansweredPings = 0;
    }
  }

  /** Returns only if the hub will never accept this worker. */
  async keepConnected(): Promise<void> {
    let pauseMs = 0;
    for (;;) {
      const began = performance.now();
      const reason = await this.#connect().catch((error: unknown) => asParlorError(error, undefined));
      const { code, message, hint } = reason;
      const wasWelcomed = this.#open !== undefined;
      this.#open = undefined;
      if (HOPELESS.includes(code) || (BAD_FRAME.includes(code) && !wasWelcomed)) {
        this.post({ type: "fatal", error: { code, message, hint } });
        return;
      }
      const culprit = BAD_FRAME.includes(code) ? this.#outbox.blame() : undefined;
      if (culprit) this.#refuse(culprit, { code, message, hint });
      this.#outbox.rewind();
      this.#complain(`${this.greeting.agent} is not connected. ${describe(reason)}`);
      // At once, to keep the turns, unless connections are being lost as fast as they are made.
      if (wasWelcomed) pauseMs = performance.now() - began > 1000 ? 0 : 25;
      await delay(pauseMs);
      pauseMs = Math.min(pauseMs * 2 + 25, 1000);
    }
  }

  async #connect(): Promise<ParlorError> {
    const address = this.locator.locate();
    const hello = () => ({
      type: "hello",
      protocol: wire.PROTOCOL,
      ...this.greeting,
      name: `${hostname()}:${process.pid}`,
      reclaim: [...this.#turns.values()],
    });
    const connection = new Connection(address, hello, {
      welcomed: (welcome) => {
        say(`${this.greeting.agent} is connected to ${address.url}.`);
        this.#resume(connection, welcome);
      },
      received: (frame) => this.#receive(frame),
      beat: () => this.#watchMainThread(),
    });
    return connection.lost;
  }

  #resume(connection: Connection, welcome: wire.Welcome): void {
    const kept = new Set(welcome.reclaimed.map(wire.turnId));
    for (const [id, turn] of this.#turns) {
      if (!kept.has(id)) this.#stop(turn, "it was not given back after the connection was lost");
    }
    this.#open = { connection, maxFrameBytes: welcome.max_frame_bytes };
    this.#complainedAt = -Infinity;
    if (this.#draining) this.take({ type: "drain" });
    this.#flush();
  }

  #receive(frame: wire.TurnFrame): void {
    if (frame.type === "turn") {
      this.#turns.set(wire.turnId(frame), { task: frame.task, turn: frame.turn });
      this.post(frame);
    } else if (frame.type === "stop") {
      this.#stop(frame, frame.reason);
    } else if (frame.reply.status === "refused" && frame.reply.error.code === "stale") {
      this.#stop(frame, frame.reply.error.message);
    } else if (frame.reply.status === "refused" && frame.reply.error.code === "unavailable") {
      this.#resendSoon(frame.reply.error);
    } else {
      const report = this.#outbox.settle(frame);
      if (report?.ends && frame.reply.status !== "refused") this.#turns.delete(wire.turnId(frame));
      if (report) this.post(frame);
    }
    this.#flush();
  }

  /** The hub could not store a report. Work that is done is worth offering again. */
  #resendSoon(error: wire.Refusal): void {
    this.#complain(`The hub cannot store reports of ${this.greeting.agent}. ${error.message}`);
    this.#resending ??= setTimeout(() => {
      this.#resending = undefined;
      this.#outbox.rewind();
      this.#flush();
    }, RESEND_MS);
  }

  #flush(): void {
    if (!this.#open || this.#resending) return;
    const { connection, maxFrameBytes } = this.#open;
    for (let report; (report = this.#outbox.next());) {
      const { task, turn, seq, json } = report;
      const frame = `{"type":"report","task":${JSON.stringify(task)},"turn":${turn},"seq":${seq},"report":${json}}`;
      const size = Buffer.byteLength(frame);
      if (size <= maxFrameBytes) {
        connection.send(frame);
        continue;
      }
      const message = `It takes ${size} bytes, and the hub's limit is ${maxFrameBytes}.`;
      this.#refuse(report, {
        code: "limit",
        message,
        hint: "Send less, or raise `max_body` under [server].",
      });
    }
  }

  /** Replies in the hub's place. */
  #refuse(report: Outgoing, error: wire.Refusal): void {
    const { task, turn, seq } = report;
    this.#outbox.settle(report);
    this.post({ type: "reply", task, turn, seq, reply: { status: "refused", error } });
  }

  #stop({ task, turn }: wire.TurnRef, reason: string): void {
    if (!this.#turns.delete(wire.turnId({ task, turn }))) return;
    this.#outbox.forget({ task, turn });
    this.post({ type: "stop", task, turn, reason });
  }

  #complain(trouble: string): void {
    if (performance.now() - this.#complainedAt < REMIND_MS) return;
    this.#complainedAt = performance.now();
    say(`${trouble} Retrying.`);
  }

  #watchMainThread(): void {
    if (this.#turns.size === 0) return;
    this.#unansweredPings += 1;
    if (this.#unansweredPings === 1) this.post({ type: "ping" });
    if (this.#unansweredPings !== 2) return;
    const tasks = [...this.#turns.values()].map(({ task }) => task).join(", ");
    say(
      `The event loop is blocked while ${this.greeting.agent} runs ${tasks}. Leases are being kept, but no ` +
        "turn can advance or be cancelled. Use async calls, or move heavy work to a worker thread.",
    );
  }
}
