// Drives rhea for the NLIP tests: commands come on stdin and events go to stdout, a JSON line each.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import rhea from "rhea";

const [mode, given] = process.argv.slice(2);
const { target, receivers = [{ source: { dynamic: true } }], ...options } = JSON.parse(given);
for (const name of ["ca", "cert", "key"]) options[name] &&= readFileSync(options[name]);

const tell = (event, more) => console.log(JSON.stringify({ event, ...more }));
const fault = (error) => ({ condition: error?.condition, description: error?.description });
const commands = createInterface({ input: process.stdin }).on("close", () => process.exit());

function call() {
  const connection = rhea.connect({ host: "127.0.0.1", reconnect: false, ...options });
  const links = receivers.map((receiver) => connection.open_receiver(receiver));
  const sender = connection.open_sender({ target: { address: target } });
  sender.once("sendable", () => tell("ready", { address: links[0]?.source.address }));
  connection.on("message", ({ message: { body, ...properties } }) =>
    tell("message", { ...properties, body: body.content.toString("base64") }),
  );
  connection.on("accepted", () => tell("accepted"));
  connection.on("rejected", ({ delivery }) => tell("rejected", fault(delivery.remote_state.error)));
  connection.on("receiver_drained", () => tell("drained"));
  connection.on("connection_error", ({ error }) => tell("closed", fault(error)));
  connection.on("disconnected", () => tell("closed"));
  commands.on("line", (line) => {
    const { data, credit, drain, ...message } = JSON.parse(line);
    if (credit) {
      links[0].drain = Boolean(drain);
      return links[0].add_credit(credit);
    }
    const sections = data?.map((piece) => Buffer.from(piece, "base64"));
    sender.send(data ? { ...message, body: rhea.message.data_sections(sections) } : message);
  });
}

// An agent that says its words back, behind a login if one is given.
function serve() {
  const { username, password, ...listening } = options;
  if (username) {
    rhea.sasl_server_mechanisms.enable_plain((name, word) => name === username && word === password);
  }
  const senders = new Map();
  rhea.on("sender_open", ({ sender }) => {
    const address = rhea.generate_uuid();
    senders.set(address, sender);
    sender.set_source({ address });
  });
  rhea.on("disconnected", () => {});
  rhea.on("protocol_error", () => {});
  rhea.on("message", ({ message: { body, to, reply_to, correlation_id } }) => {
    const { content, submessages } = JSON.parse(body.content);
    const reply = { format: "text", subformat: "english", content: `${to}: ${content}`, submessages };
    const sender = senders.get(reply_to);
    const section = (value) => rhea.message.data_section(Buffer.from(JSON.stringify(value)));
    sender.send({ correlation_id: "another's", body: section({ ...reply, content: "Not yours." }) });
    sender.send({ correlation_id, content_type: "application/json", body: section(reply) });
  });
  rhea.listen({ host: "127.0.0.1", ...listening }).on("listening", () => tell("ready"));
}

({ call, serve })[mode]();
