// An official client: `mcp_client.js URL 1|2 [modern] [forms]`. Each line in is a tool call, and
// each line out is its result with the progress that came before it.
import { createInterface } from "node:readline";

const [url, major, ...options] = process.argv.slice(2);
const sdk = (path) => import(`@modelcontextprotocol/sdk/${path}.js`);
const { Client, StreamableHTTPClientTransport, ElicitRequestSchema } =
  major === "1"
    ? { ...(await sdk("client/index")), ...(await sdk("client/streamableHttp")), ...(await sdk("types")) }
    : await import("@modelcontextprotocol/client");

const settings = {};
if (options.includes("modern")) settings.versionNegotiation = { mode: "auto" };
if (options.includes("forms")) settings.capabilities = { elicitation: {} };
const client = new Client({ name: "test", version: "1" }, settings);
if (options.includes("forms")) {
  const fill = () => ({ action: "accept", content: { answer: "short" } });
  client.setRequestHandler(major === "1" ? ElicitRequestSchema : "elicitation/create", fill);
}
await client.connect(new StreamableHTTPClientTransport(new URL(url)));
// From here on, the client checks results against the tools' output schemas.
await client.listTools();

for await (const line of createInterface({ input: process.stdin })) {
  const progress = [];
  const watch = { onprogress: ({ message }) => progress.push(message) };
  const rest = major === "1" ? [undefined, watch] : [watch];
  const result = await client
    .callTool(JSON.parse(line), ...rest)
    .catch(({ code, message }) => ({ error: { code, message } }));
  console.log(JSON.stringify({ ...result, progress }));
}
await client.close();
