// The "everything" server with a few more tools: over stdio, or on a loopback port if one is given.
// With SECRET set, it wants that as a bearer token, and hands it out at /token.
import { randomUUID } from "node:crypto";
import { appendFileSync, existsSync } from "node:fs";
import { createServer as listen } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createServer } from "@modelcontextprotocol/server-everything/dist/server/index.js";

const note = (line) => appendFileSync("calls.txt", `${line}\n`);
const said = (text) => ({ content: [{ type: "text", text }] });
const appears = async (file) => {
  while (!existsSync(file)) await sleep(20);
};
const colour = {
  message: "Which colour?",
  requestedSchema: { type: "object", properties: { colour: { type: "string", enum: ["red", "blue"] } } },
};

function build() {
  const { server } = createServer();
  // It does not tie its question to the call, so over HTTP that goes on the session's own stream.
  server.registerTool("paint", {}, async ({ signal }) => {
    note("paint");
    while (existsSync("hesitate")) await sleep(20);
    signal.addEventListener("abort", () => note("paint cancelled"));
    const impatience = new AbortController();
    if (!existsSync("enough")) appears("enough").then(() => impatience.abort());
    try {
      return said(`painted ${(await server.server.elicitInput(colour, impatience)).content.colour}`);
    } catch {
      note("paint gave up");
      return { ...said("no colour"), isError: true };
    }
  });
  server.registerTool("dawdle", {}, async () => {
    note("dawdle");
    await appears("release");
    setImmediate(() => note("dawdled"));
    return said("dawdled");
  });
  return server;
}

const sessions = new Map();
async function answer(request, response) {
  const { SECRET } = process.env;
  if (request.url === "/token") {
    const isKnown = request.headers.authorization === `Basic ${btoa("parlor:open-sesame")}`;
    response.writeHead(isKnown ? 200 : 401, { "content-type": "application/json" });
    return response.end(JSON.stringify(isKnown ? { access_token: SECRET, token_type: "Bearer" } : {}));
  }
  if (SECRET && request.headers.authorization !== `Bearer ${SECRET}`) {
    return response.writeHead(401).end(`Who is ${request.headers.authorization}?`);
  }
  const id = request.headers["mcp-session-id"];
  if (id && !sessions.has(id)) return response.writeHead(404).end();
  let transport = sessions.get(id);
  if (!transport) {
    transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, transport),
    });
    await build().connect(transport);
  }
  await transport.handleRequest(request, response);
}

if (process.argv[2]) listen(answer).listen(Number(process.argv[2]), "127.0.0.1");
else await build().connect(new StdioServerTransport());
