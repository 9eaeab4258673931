import { readFile, writeFile } from "node:fs/promises";
import { basename } from "node:path";

import type { Api } from "./http.js";
import type * as wire from "./wire.js";

/** The hub turns anything larger into a blob. */
const INLINE_BYTES = 32 * 1024;

export interface FileOptions {
  name?: string | undefined;
  mediaType?: string | undefined;
}

type Source = Uint8Array | { api: Api; blob: wire.Blob };

/** A file in a request or a result. A large one is fetched from the hub each time that it is read. */
export class ParlorFile {
  /** As its sender gave it. Do not use it as a path. */
  readonly name: string | undefined;
  readonly mediaType: string | undefined;
  /** In bytes. */
  readonly size: number;
  readonly #source: Source;

  private constructor(source: Source, { name, mediaType }: FileOptions) {
    this.name = name;
    this.mediaType = mediaType;
    this.size = source instanceof Uint8Array ? source.byteLength : source.blob.size;
    this.#source = source;
  }

  /** A file that holds these bytes, or this text in UTF-8. */
  static from(content: Uint8Array | string, options: FileOptions = {}): ParlorFile {
    return new ParlorFile(Buffer.from(content), options);
  }

  /** Reads a file from disk. By default, its name is the last component of the path. */
  static async fromPath(path: string, options: FileOptions = {}): Promise<ParlorFile> {
    return new ParlorFile(await readFile(path), { ...options, name: options.name ?? basename(path) });
  }

  /** @internal */
  static fromPart({ bytes, blob, name, media_type }: wire.Part, api: Api): ParlorFile {
    const source = blob ? { api, blob } : Buffer.from(bytes ?? "", "base64");
    return new ParlorFile(source, { name, mediaType: media_type });
  }

  async read({ signal }: { signal?: AbortSignal | undefined } = {}): Promise<Uint8Array> {
    const source = this.#source;
    if (source instanceof Uint8Array) return Buffer.from(source);
    return source.api.bytes(`/blobs/${encodeURIComponent(source.blob.id)}`, { signal });
  }

  /** Reads it as UTF-8. */
  async text(options: { signal?: AbortSignal | undefined } = {}): Promise<string> {
    return new TextDecoder().decode(await this.read(options));
  }

  async save(path: string, options: { signal?: AbortSignal | undefined } = {}): Promise<void> {
    await writeFile(path, await this.read(options));
  }

  /** @internal */
  async toPart(api: Api, signal: AbortSignal | undefined): Promise<wire.Part> {
    const labels = {
      ...(this.name && { name: this.name }),
      ...(this.mediaType && { media_type: this.mediaType }),
    };
    const source = this.#source;
    if (!(source instanceof Uint8Array) && source.api === api) return { ...labels, blob: source.blob };
    const bytes = source instanceof Uint8Array ? source : await this.read({ signal });
    if (bytes.byteLength <= INLINE_BYTES) return { ...labels, bytes: Buffer.from(bytes).toString("base64") };
    return { ...labels, blob: await api.post<wire.Blob>("/blobs", bytes, { signal }) };
  }
}
