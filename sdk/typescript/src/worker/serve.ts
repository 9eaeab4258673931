import { setTimeout as delay } from "node:timers/promises";
import { Worker } from "node:worker_threads";

import { type Clues, gatherClues, Locator } from "../discovery.js";
import { contentParts } from "../encode.js";
import { ParlorError, UsageError } from "../errors.js";
import { Api } from "../http.js";
import type { Addressed, FromLink, Setup, ToLink } from "../link/messages.js";
import * as wire from "../wire.js";
import { describe, say } from "../words.js";
import type { Agent } from "./agent.js";
import { createTask } from "./operations.js";
import { Turn, TurnOver } from "./turn.js";

/** How long the hub has to confirm that turns were given back. */
const FAREWELL_MS = 2_000;

export interface ServeOptions {
  /** By default `PARLOR_URL`, or else from `.parlor/hub.json`. */
  url?: string | undefined;
  /** By default `PARLOR_TOKEN`, or else from `.parlor/hub.json`. */
  token?: string | undefined;
  /** Shuts the worker down. */
  signal?: AbortSignal | undefined;
  /** How long running turns have to finish at shutdown, before they are given back. 5 seconds by default. */
  graceMs?: number | undefined;
}

/**
 * Makes this process a worker. On SIGTERM or SIGINT it shuts down and exits with 0. If the hub refuses
 * it, it says why and exits with 1.
 */
export function run(agents: Agent | readonly Agent[], options: ServeOptions = {}): void {
  const shutdown = new AbortController();
  for (const name of ["SIGTERM", "SIGINT"]) process.on(name, () => shutdown.abort());
  process.on("unhandledRejection", (reason) => {
    // A stopped turn rejects whatever it left running, and that must not take the other turns with it.
    const isOurs =
      reason instanceof TurnOver || (reason instanceof Error && reason.cause instanceof TurnOver);
    if (!isOurs && process.listenerCount("unhandledRejection") === 1) throw reason;
  });
  const signal = options.signal ? AbortSignal.any([options.signal, shutdown.signal]) : shutdown.signal;
  serve(agents, { ...options, signal }).then(
    () => process.exit(0),
    (error: unknown) => {
      say(describe(error));
      process.exit(1);
    },
  );
}

/**
 * Serves the agents inside a larger program, and leaves its signals and exit alone. Resolves once `signal`
 * has shut it down, and rejects with a `ParlorError` if the hub refuses it.
 */
export async function serve(agents: Agent | readonly Agent[], options: ServeOptions = {}): Promise<void> {
  const { signal, graceMs = 5_000 } = options;
  const served = [agents].flat();
  if (served.length === 0) throw new UsageError("There is no agent to serve. Make one with `agent`.");
  if (signal?.aborted) return;

  let finish: (failure?: Error) => void = () => undefined;
  const finished = new Promise<Error | undefined>((resolve) => (finish = resolve));
  const onAbort = () => finish();
  const dispatcher = new Dispatcher(served, gatherClues(options), finish);
  signal?.addEventListener("abort", onAbort);
  const failure = await finished;
  signal?.removeEventListener("abort", onAbort);
  await dispatcher.shutDown(failure ? 0 : graceMs);
  if (failure) throw failure;
}

/** Gives the link thread's turns to their handlers. */
class Dispatcher {
  readonly #turns = new Map<string, Turn>();
  readonly #thread: Worker;
  readonly #api: Api;
  #draining = false;

  constructor(
    private readonly agents: Agent[],
    clues: Clues,
    private readonly fail: (failure: Error) => void,
  ) {
    this.#api = new Api(new Locator(clues));
    const greetings = agents.map(({ name, slots, version }) => ({ agent: name, slots, version }));
    const workerData: Setup = { clues, agents: greetings };
    // The program's own options, such as loaders and `--input-type`, are not meant for this thread.
    this.#thread = new Worker(new URL("../link/thread.js", import.meta.url), { workerData, execArgv: [] })
      .on("message", ({ agent, message }: Addressed<FromLink>) => this.#receive(agent, message))
      .on("error", fail);
  }

  async shutDown(graceMs: number): Promise<void> {
    this.#draining = true;
    for (const agent of this.agents.keys()) this.#post(agent, { type: "drain" });
    await this.#turnsClosed(graceMs);
    for (const turn of this.#turns.values()) turn.abandon();
    await this.#turnsClosed(FAREWELL_MS);
    await this.#thread.terminate();
  }

  async #turnsClosed(patienceMs: number): Promise<void> {
    const closed = Promise.all([...this.#turns.values()].map((turn) => turn.closed));
    await Promise.race([closed, delay(patienceMs, undefined, { ref: false })]);
  }

  #receive(agent: number, message: FromLink): void {
    switch (message.type) {
      case "turn":
        this.#begin(agent, message);
        break;
      case "reply":
        this.#turns.get(wire.turnId(message))?.replied(message.seq, message.reply);
        break;
      case "stop":
        this.#turns.get(wire.turnId(message))?.stop(message.reason);
        break;
      case "ping":
        this.#post(agent, { type: "pong" });
        break;
      case "fatal":
        this.fail(new ParlorError(message.error));
    }
  }

  #begin(agent: number, frame: wire.Turn): void {
    const id = wire.turnId(frame);
    const turn = new Turn(frame, (report) => this.#post(agent, { type: "report", ...report }));
    this.#turns.set(id, turn);
    void turn.closed.then(() => this.#turns.delete(id));
    const handler = this.agents[agent]?.handler;
    if (this.#draining || !handler) {
      turn.abandon();
      return;
    }
    void turn.run(
      () => handler(createTask(frame, turn, this.#api)),
      (result) => contentParts(result ?? undefined, this.#api, turn.signal),
    );
  }

  #post(agent: number, message: ToLink): void {
    this.#thread.postMessage({ agent, message } satisfies Addressed<ToLink>);
  }
}
