// Requests to the hub's API, sent again while the hub is away.

import http from "node:http";
import https from "node:https";
import { buffer, text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";

import { type Locator, privateCa } from "./discovery.js";
import { ParlorError } from "./errors.js";
import { parseFields, toJson } from "./json.js";
import type * as wire from "./wire.js";
import { describe } from "./words.js";

const DEFAULT_PATIENCE_MS = 60_000;
/** Far above the two seconds between the comments of a quiet stream. */
const SILENCE_MS = 30_000;

/** Agents of our own, because the global ones can be set to use the environment's proxies. */
const agents = { http: new http.Agent({ keepAlive: true }), https: new https.Agent({ keepAlive: true }) };

interface Request {
  /** Makes it a POST. */
  body?: string | Uint8Array | undefined;
  signal?: AbortSignal | undefined;
  /** It would take effect twice, so it is not sent again if it may have arrived. */
  once?: boolean;
}

/** The connection broke when the request may have arrived. */
class Cut extends ParlorError {}

export class Api {
  readonly #locator: Locator;
  readonly #patienceMs: number;

  constructor(locator: Locator, patienceMs = DEFAULT_PATIENCE_MS) {
    this.#locator = locator;
    this.#patienceMs = patienceMs;
  }

  async get<T>(path: string, signal?: AbortSignal): Promise<T> {
    return parseReply(await this.bytes(path, { signal })) as T;
  }

  async post<T>(path: string, body: object, request: Request): Promise<T> {
    const sent = body instanceof Uint8Array ? body : toJson(body, "The request");
    return parseReply(await this.bytes(path, { ...request, body: sent })) as T;
  }

  async bytes(path: string, request: Request): Promise<Buffer> {
    const outage = this.outage(request.signal);
    for (;;) {
      try {
        return await buffer(await this.open(path, request));
      } catch (error) {
        const failure = asParlorError(error, request.signal);
        if (request.once && failure instanceof Cut) throw failure;
        await outage.endure(failure);
      }
    }
  }

  outage(signal: AbortSignal | undefined, patienceMs = this.#patienceMs): Outage {
    return new Outage(patienceMs, signal);
  }

  /** Sends the request once, and gives the body of a successful response. */
  async open(path: string, { body, signal }: Request): Promise<AsyncIterable<Uint8Array>> {
    signal?.throwIfAborted();
    const { url, token } = this.#locator.locate();
    const headers: http.OutgoingHttpHeaders = { authorization: `Bearer ${token}` };
    if (body !== undefined) {
      headers["content-type"] = typeof body === "string" ? "application/json" : "application/octet-stream";
    }
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const [transport, agent] = url.startsWith("https:") ? [https, agents.https] : [http, agents.http];
      const method = body === undefined ? "GET" : "POST";
      const options = { method, headers, agent, signal, timeout: SILENCE_MS, ca: privateCa(url) };
      const request = transport.request(`${url}/api/v1${path}`, options, resolve);
      request.on("timeout", () => request.destroy(new Error("it stopped answering")));
      request.on("error", (error: NodeJS.ErrnoException) => {
        const neverConnected = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"].includes(error.code ?? "");
        reject(neverConnected ? unreachable(url, error) : error);
      });
      request.end(body);
    });
    if ((response.statusCode ?? 0) >= 300) throw await refusalOf(response);
    return response;
  }
}

/** Paces the tries during one spell without the hub. */
export class Outage {
  #since: number | undefined;
  #pauseMs = 25;

  constructor(
    private readonly patienceMs: number,
    private readonly signal: AbortSignal | undefined,
  ) {}

  /** Pauses before the next try, or throws `failure` if there should be none. */
  async endure(failure: ParlorError): Promise<void> {
    this.#since ??= performance.now();
    if (failure.code !== "unavailable" || performance.now() - this.#since >= this.patienceMs) throw failure;
    await delay(this.#pauseMs, undefined, { signal: this.signal }).catch(() => this.signal?.throwIfAborted());
    this.#pauseMs = Math.min(this.#pauseMs * 2, 1000);
  }
}

/** Names what went wrong with a request. If it was aborted, throws the signal's reason. */
export function asParlorError(error: unknown, signal: AbortSignal | undefined): ParlorError {
  signal?.throwIfAborted();
  if (error instanceof ParlorError) return error;
  const message = `The connection to the hub broke (${describe(error)}).`;
  return new Cut({ code: "unavailable", message, hint: "Check that the hub is running." });
}

export function unreachable(url: string, error: unknown): ParlorError {
  return new ParlorError({
    code: "unavailable",
    message: `The hub at ${url} cannot be reached (${describe(error)}).`,
    hint: "Start it with `parlor up`, or check PARLOR_URL.",
  });
}

/** The hub's own error or, from a proxy or some other server, one that is made from the status. */
export async function refusalOf(response: http.IncomingMessage): Promise<ParlorError> {
  const given = parseFields(await text(response).catch(() => "")).error as Partial<wire.Refusal> | undefined;
  if (typeof given?.code === "string" && typeof given.message === "string") {
    return new ParlorError({ code: given.code, message: given.message, hint: given.hint });
  }
  const status = response.statusCode ?? 0;
  const message = `The server answered with HTTP ${status}, and not as a hub does.`;
  const hint = "Check PARLOR_URL, and any proxy in front of the hub.";
  if (status === 502 || status === 504) return new Cut({ code: "unavailable", message, hint });
  const codes: Record<number, string> = {
    401: "unauthorized",
    403: "forbidden",
    413: "limit",
    503: "unavailable",
  };
  return new ParlorError({ code: codes[status] ?? "internal", message, hint });
}

export function parseReply(body: Buffer | string): unknown {
  try {
    return JSON.parse(body.toString());
  } catch {
    const message = "The server's answer is not JSON.";
    throw new ParlorError({ code: "internal", message, hint: "Check that PARLOR_URL names a hub." });
  }
}
