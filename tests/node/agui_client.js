// Runs the official AG-UI client for the tests. Each line of stdin is one run of the agent `id`,
// which is made at its first use. Each line of stdout is an event of that run, or its end.

import { createInterface } from "node:readline";

import { HttpAgent } from "@ag-ui/client";

const agents = new Map();
const print = (line) => console.log(JSON.stringify(line));

// The client drops what it does not understand, with only a warning.
let warnings = [];
console.warn = (...words) => warnings.push(words.join(" "));
console.error = () => {};

async function run({ id, config, add = [], abortAt, parameters }) {
  if (!agents.has(id)) agents.set(id, new HttpAgent(config));
  const agent = agents.get(id);
  agent.addMessages(add);
  const onEvent = ({ event }) => {
    print({ event });
    if (event.type === abortAt) agent.abortRun();
  };
  warnings = [];
  const ending = await agent.runAgent(parameters, { onEvent }).then(
    ({ result }) => ({ result }),
    (error) => ({ thrown: error.message, status: error.status }),
  );
  print({ ...ending, warnings, messages: agent.messages });
}

for await (const line of createInterface({ input: process.stdin })) await run(JSON.parse(line));
