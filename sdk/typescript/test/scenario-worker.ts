// The program that tests/scenarios/README.md specifies.

import { agent, run } from "../src/index.js";
import { operate } from "./scenario-client.js";
import { handlerFor } from "./scenario-handler.js";

const [mode, first = "", ...rest] = process.argv.slice(2);
if (mode === "work") {
  const [version = "", ...names] = rest;
  run(names.map((name) => agent(name, handlerFor(version), { slots: Number(first), version })));
} else {
  await operate(first, rest);
}
