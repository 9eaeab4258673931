// The link thread's program. Heartbeats go on here even while a handler blocks the main thread.

import { parentPort, workerData } from "node:worker_threads";

import { Locator } from "../discovery.js";
import { Link } from "./link.js";
import type { Addressed, Setup, ToLink } from "./messages.js";

const { clues, agents } = workerData as Setup;
const locator = new Locator(clues);
const links = agents.map(
  (greeting, agent) => new Link(greeting, locator, (message) => parentPort?.postMessage({ agent, message })),
);

parentPort?.on("message", ({ agent, message }: Addressed<ToLink>) => links[agent]?.take(message));
for (const link of links) void link.keepConnected();
