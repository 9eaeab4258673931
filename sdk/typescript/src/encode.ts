// From users' values to parts. Large files are uploaded on the way.

import { UsageError } from "./errors.js";
import { ParlorFile } from "./file.js";
import type { Api } from "./http.js";
import { checkText } from "./json.js";
import type { Json } from "./types.js";
import type * as wire from "./wire.js";

export async function contentParts(content: unknown, api: Api, signal?: AbortSignal): Promise<wire.Part[]> {
  if (content === undefined) return [];
  if (typeof content === "string") return [{ text: content }];
  const items: unknown[] = Array.isArray(content) ? content : [content];
  if (items.some((item) => item instanceof ParlorFile)) return fileParts(items, api, signal);
  return [{ data: content as Json }];
}

export async function requestParts(
  request: { text: string; data?: unknown; files?: readonly ParlorFile[] | undefined },
  api: Api,
  signal?: AbortSignal,
): Promise<wire.Part[]> {
  const text = checkText(request.text, "The text of a request");
  const others = [
    ...(request.data === undefined ? [] : [{ data: request.data as Json }]),
    ...(await fileParts(request.files ?? [], api, signal)),
  ];
  return text === "" && others.length > 0 ? others : [{ text }, ...others];
}

async function fileParts(files: readonly unknown[], api: Api, signal?: AbortSignal): Promise<wire.Part[]> {
  const parts = [];
  for (const [index, file] of files.entries()) {
    if (!(file instanceof ParlorFile)) {
      throw new UsageError(
        `Item ${index} of a list of files is not a file. Make one with \`ParlorFile.from\`.`,
      );
    }
    parts.push(await file.toPart(api, signal));
  }
  return parts;
}
