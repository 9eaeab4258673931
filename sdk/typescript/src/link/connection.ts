import WebSocket from "ws";

import { type Address, privateCa } from "../discovery.js";
import { ParlorError } from "../errors.js";
import { refusalOf, unreachable } from "../http.js";
import { parseFields } from "../json.js";
import type * as wire from "../wire.js";

const WELCOME_MS = 10_000;

interface Listener {
  welcomed(welcome: wire.Welcome): void;
  received(frame: wire.TurnFrame): void;
  /** A heartbeat was sent. */
  beat(): void;
}

/** One WebSocket to the hub, from `hello` until it is lost. */
export class Connection {
  /** Resolves with the reason. */
  readonly lost: Promise<ParlorError>;
  readonly #socket: WebSocket;
  readonly #listener: Listener;
  readonly #url: string;
  #resolve: ((reason: ParlorError) => void) | undefined;
  #silence: NodeJS.Timeout;
  #heartbeat: NodeJS.Timeout | undefined;

  constructor({ url, token }: Address, hello: () => object, listener: Listener) {
    const ca = privateCa(url);
    this.lost = new Promise((resolve) => (this.#resolve = resolve));
    this.#listener = listener;
    this.#url = url;
    this.#silence = this.#giveUpAfter(WELCOME_MS);
    this.#socket = new WebSocket(`${url.replace(/^http/, "ws")}/api/v1/work`, {
      headers: { authorization: `Bearer ${token}` },
      ca,
      perMessageDeflate: false,
      // A turn comes with all its saved steps, which the hub bounds.
      maxPayload: 0,
    })
      .on("open", () => this.send(JSON.stringify(hello())))
      .on("message", (data: Buffer) => this.#receive(data))
      .on(
        "unexpected-response",
        (_, response) => void refusalOf(response).then((refusal) => this.#refused(refusal)),
      )
      .on("error", (error) => this.#lose(unreachable(url, error)))
      .on("close", () => this.#lose(unreachable(url, "it closed the connection")));
  }

  send(frame: string): void {
    this.#socket.send(frame);
  }

  #receive(data: Buffer): void {
    if (!this.#resolve) return;
    this.#silence.refresh();
    const frame = parseFields(data.toString()) as wire.HubFrame;
    switch (frame.type) {
      case "welcome":
        this.#keepAlive(frame);
        this.#listener.welcomed(frame);
        break;
      case "error":
        this.#lose(new ParlorError(frame.error));
        break;
      case "turn":
      case "reply":
      case "stop":
        this.#listener.received(frame);
    }
  }

  #keepAlive({ heartbeat_ms, lease_ms }: wire.Welcome): void {
    clearTimeout(this.#silence);
    this.#silence = this.#giveUpAfter(lease_ms);
    this.#heartbeat = setInterval(() => {
      this.send('{"type":"heartbeat"}');
      this.#listener.beat();
    }, heartbeat_ms);
  }

  #giveUpAfter(ms: number): NodeJS.Timeout {
    return setTimeout(() => this.#lose(unreachable(this.#url, `it was silent for ${ms} ms`)), ms);
  }

  #refused({ code, message, hint }: ParlorError): void {
    if (code === "unauthorized" || code === "forbidden") {
      hint = `${hint ?? ""} Check PARLOR_TOKEN, or the \`token\` option.`.trim();
    }
    this.#lose(new ParlorError({ code, message, hint }));
  }

  #lose(reason: ParlorError): void {
    this.#resolve?.(reason);
    this.#resolve = undefined;
    clearTimeout(this.#silence);
    clearInterval(this.#heartbeat);
    this.#socket.terminate();
  }
}
