import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

import { ParlorError } from "./errors.js";
import { parseFields } from "./json.js";
import { describe } from "./words.js";

export interface Address {
  /** With no slash at the end. */
  url: string;
  token: string;
}

export interface GivenAddress {
  url?: string | undefined;
  token?: string | undefined;
}

/** What is known before any file is read. It is plain data, so that it can pass to a thread. */
export interface Clues extends GivenAddress {
  /** Where the search for `hub.json` starts. A turn has none: it must not act as the hub's owner. */
  folder: string | undefined;
}

export function gatherClues(given: GivenAddress, env = process.env, folder = process.cwd()): Clues {
  return {
    url: given.url || env.PARLOR_URL || undefined,
    token: given.token || env.PARLOR_TOKEN || undefined,
    folder: env.PARLOR_TASK ? undefined : folder,
  };
}

export class Locator {
  readonly #clues: Clues;
  /** Kept once found: while this hub is down, one in a folder further up must not take its place. */
  #path: string | undefined;

  constructor(clues: Clues) {
    this.#clues = clues;
  }

  /** Reads the file anew each time. The error's code is `unavailable` if waiting may help. */
  locate(): Address {
    const { url, token } = this.#clues;
    if (url && token) return checked(url, token);
    const file = this.#read();
    if (url && normalUrl(url) !== file.url) {
      throw new ParlorError({
        code: "unauthorized",
        message: `There is no token for ${url}.`,
        hint: "Set PARLOR_TOKEN, or pass `token`.",
      });
    }
    return checked(url ?? file.local ?? file.url, token ?? file.token);
  }

  /** With TLS, `local` is the address that needs no certificate on this machine. */
  #read(): Address & { local: string | undefined } {
    const { folder } = this.#clues;
    if (folder === undefined) {
      const message = "Inside a turn, .parlor/hub.json is not read.";
      throw new ParlorError({ code: "unauthorized", message, hint: "Set PARLOR_URL and PARLOR_TOKEN." });
    }
    this.#path ??= findUpwards(folder);
    if (this.#path === undefined) throw notRunning(`There is no .parlor/hub.json in ${folder} or above it.`);
    let text;
    try {
      text = readFileSync(this.#path, "utf8");
    } catch (error) {
      throw notRunning(`The hub's file cannot be read (${describe(error)}).`);
    }
    const { url, token, local } = parseFields(text);
    if (typeof url === "string" && typeof token === "string") {
      return { ...checked(url, token), local: typeof local === "string" ? local : undefined };
    }
    throw notRunning(`${this.#path} does not hold a \`url\` and a \`token\`.`);
  }
}

/** What PARLOR_CA names is trusted in place of Node's own authorities. */
export function privateCa(url: string): Buffer | undefined {
  const path = process.env.PARLOR_CA;
  try {
    return path && url.startsWith("https:") ? readFileSync(path) : undefined;
  } catch (error) {
    const message = `PARLOR_CA names a file that cannot be read (${describe(error)}).`;
    throw new ParlorError({ code: "invalid", message, hint: "Set it to a CA's certificate in PEM." });
  }
}

function findUpwards(folder: string): string | undefined {
  const path = join(folder, ".parlor", "hub.json");
  if (existsSync(path)) return path;
  return dirname(folder) === folder ? undefined : findUpwards(dirname(folder));
}

function notRunning(message: string): ParlorError {
  const hint = "Start the hub with `parlor up`, or set PARLOR_URL and PARLOR_TOKEN.";
  return new ParlorError({ code: "unavailable", message, hint });
}

function checked(url: string, token: string): Address {
  if (/^[!-~]+$/.test(token.trim())) return { url: normalUrl(url), token: token.trim() };
  const message = "The token has a space or another character that no token has.";
  throw new ParlorError({ code: "unauthorized", message, hint: "Check PARLOR_TOKEN." });
}

function normalUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol)) return url.origin + url.pathname.replace(/\/+$/, "");
  throw new ParlorError({
    code: "invalid",
    message: `\`${text}\` is not an http or https URL.`,
    hint: "Set PARLOR_URL to one such as http://127.0.0.1:7410.",
  });
}
