export interface ServerEvent {
  name: string;
  data: string;
}

/** Reads server-sent events. One that the stream cuts short is left out. */
export async function* readEvents(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<ServerEvent> {
  let name = "";
  let data: string[] = [];
  for await (const line of readLines(chunks)) {
    if (line === "") {
      if (data.length > 0) yield { name: name || "message", data: data.join("\n") };
      [name, data] = ["", []];
      continue;
    }
    const [field = ""] = line.split(":", 1);
    const value = line.slice(field.length).replace(/^: ?/, "");
    if (field === "event") name = value;
    if (field === "data") data.push(value);
  }
}

async function* readLines(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let begun = "";
  let afterReturn = false;
  for await (const chunk of chunks) {
    const text = decoder.decode(chunk, { stream: true });
    if (text === "") continue;
    const [first = "", ...rest] = (afterReturn ? text.replace(/^\n/, "") : text).split(/\r\n|\r|\n/);
    afterReturn = text.endsWith("\r");
    begun += first;
    for (const next of rest) {
      yield begun;
      begun = next;
    }
  }
}
