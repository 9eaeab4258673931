// A hub that a test plays by hand, for what the real one does only by chance or never.

import assert from "node:assert/strict";
import { on, once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import type { TestContext } from "node:test";

import { type WebSocket, WebSocketServer } from "ws";

import { agent, type Handler, serve } from "../src/index.js";
import type * as wire from "../src/wire.js";

export interface ReportFrame extends wire.TurnRef {
  seq: number;
  report: { op: string; error?: { code: string; message: string; detail: string }; [field: string]: unknown };
}

export const TURN = { task: "t1", turn: 1 };

/** An HTTP server on a free port, which closes with the test. */
export async function listen(t: TestContext, listener?: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

export class Peer {
  readonly #messages: AsyncIterator<unknown>;

  constructor(readonly socket: WebSocket) {
    this.#messages = on(socket, "message");
  }

  say(type: string, fields: object): void {
    this.socket.send(JSON.stringify({ type, ...fields }));
  }

  async hear(type: string): Promise<unknown> {
    const [data] = (await this.#messages.next()).value as [Buffer];
    const frame = JSON.parse(data.toString()) as { type: string };
    assert.equal(frame.type, type);
    return frame;
  }

  /** Takes the `hello`, and gives back all the turns that it reclaims. */
  async welcome(max_frame_bytes = 1 << 20): Promise<wire.TurnRef[]> {
    const { reclaim } = (await this.hear("hello")) as { reclaim: wire.TurnRef[] };
    this.say("welcome", { heartbeat_ms: 600_000, lease_ms: 1_800_000, max_frame_bytes, reclaimed: reclaim });
    return reclaim;
  }

  giveTurn(more: Partial<wire.Turn> = {}): void {
    const request = { agent: "main", thread: "th", caller: { kind: "person", name: "owner" }, parts: [] };
    const past = { attempt: 1, metadata: {}, history: [], after: [], steps: {}, slept: [] };
    this.say("turn", { ...TURN, ...request, ...past, ...more });
  }

  /** The next report, which must have this `op`. With a `reply`, it is answered so. */
  async expect(op: string, reply?: wire.Reply): Promise<ReportFrame> {
    const frame = (await this.hear("report")) as ReportFrame;
    assert.equal(frame.report.op, op, JSON.stringify(frame));
    if (reply) this.reply(frame, reply);
    return frame;
  }

  reply({ task, turn, seq }: ReportFrame, reply: wire.Reply = { status: "ok" }): void {
    this.say("reply", { task, turn, seq, reply });
  }
}

/** Serves `handler` to a scripted hub, and gives it one turn. `accept` takes the worker's next connection. */
export async function beginTurn(t: TestContext, handler: Handler, turn: Partial<wire.Turn> = {}) {
  const { server, url } = await listen(t);
  const sockets = new WebSocketServer({ server });
  sockets.on("connection", (socket) => sockets.emit("peer", new Peer(socket)));
  const peers = on(sockets, "peer");
  const accept = async () => ((await peers.next()).value as [Peer])[0];

  const shutdown = new AbortController();
  const served = serve(agent("main", handler), { url, token: "key", signal: shutdown.signal, graceMs: 0 });
  t.after(() => {
    shutdown.abort();
    return served;
  });
  const peer = await accept();
  await peer.welcome();
  peer.giveTurn(turn);
  return { peer, accept, shutdown, served };
}

export const OK = { status: "ok" } as const;
export const PENDING = { status: "pending" } as const;

export function refused(code: string, message = "No."): wire.Reply {
  return { status: "refused", error: { code, message } };
}

/** A promise that the test resolves. */
export function latch<T = void>(): { opened: Promise<T>; open: (value: T) => void } {
  let open: (value: T) => void = () => undefined;
  const opened = new Promise<T>((resolve) => (open = resolve));
  return { opened, open };
}
