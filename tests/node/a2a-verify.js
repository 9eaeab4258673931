// Says whether the official JavaScript SDK takes each card's signature: as it was served, once its
// resolver has read it, and with a word changed. The arguments are agents' URLs.

import { verifyAgentCardSignature } from "@a2a-js/sdk";
import { DefaultAgentCardResolver } from "@a2a-js/sdk/client";

const get = async (url) => (await fetch(url)).json();
const verify = verifyAgentCardSignature(async (kid, jku) => (await get(jku)).keys.find((key) => key.kid === kid));
console.debug = () => {};

const verdicts = [];
for (const url of process.argv.slice(2)) {
  const served = await get(`${url}.well-known/agent-card.json`);
  const cards = [served, await new DefaultAgentCardResolver().resolve(url), { ...served, name: "other" }];
  const outcomes = await Promise.allSettled(cards.map(verify));
  verdicts.push(outcomes.map(({ status }) => status === "fulfilled"));
}
console.log(JSON.stringify(verdicts));
