// The agent that scripts/try-install runs on an installed library.

import { agent, run } from "parlor";

run(agent("painter", async (task) => `${task.text}, in ${await task.ask("style", "Ink or oil?")}`));
