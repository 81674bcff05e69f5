// The CPU time of a successful call with its small body read. `cargo xtask bench node` runs it.
//
// This process is the server. The contenders take turns, and make their calls one after another.

import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { PATH, RULES, signedDocument } from "./document.js";

/** V8 goes on compiling for thousands of calls, and that would be counted. */
const WARM_UP_CALLS = 6000;
/** One round's ratio is often off by a tenth. */
const ROUNDS = 25;
/** A round is long, so that its figure takes in the collector's occasional work, which a median would leave out. */
const TURNS = 6;
const CALLS_A_TURN = 250;
const BODY = JSON.stringify({ id: 1234, status: "shipped", total: "59.90", items: [{ sku: "A-17", count: 2 }] });
const LABELS = {
  teto: "Teto",
  bare: "fetch",
  timed: "fetch, with the headers and a timer",
  ky: "ky, with the headers",
};

const { document, publicKey } = signedDocument();
let lastHeaders;
const server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
  if (request.url !== PATH) return response.end(document);
  lastHeaders = request.headers;
  response.setHeader("content-type", "application/json").end(BODY);
});
await once(server.listen(0, "127.0.0.1"), "listening");
const origin = `http://127.0.0.1:${server.address().port}`;

async function start(name, stamps) {
  const setup = { name, url: origin + PATH, body: BODY, configUrl: `${origin}/v1/config`, publicKey, stamps };
  const child = fork(new URL("contender.js", import.meta.url), [JSON.stringify(setup)]);
  child.on("exit", () => assert.fail(`${name} has ended`));
  await once(child, "message");
  const make = async (calls) => {
    child.send(calls);
    return (await once(child, "message"))[0];
  };
  await make(WARM_UP_CALLS);
  return { name, make, costs: [] };
}

function median(numbers) {
  return numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
}

assert.equal(RULES.length, 20);
const contenders = [await start("teto")];
// The others send what Teto was just seen to send.
const stamps = Object.fromEntries(Object.entries(lastHeaders).filter(([name]) => name.startsWith("x-")));
assert.match(stamps["x-teto"], /deadline=8000, rev=\d+/);
for (const name of ["bare", "timed", "ky"]) contenders.push(await start(name, stamps));

for (let round = 0; round < ROUNDS; round++) {
  for (const { costs } of contenders) costs.push(0);
  for (let turn = 0; turn < TURNS; turn++) {
    for (const { make, costs } of turn % 2 ? contenders.toReversed() : contenders) {
      costs[round] += (await make(CALLS_A_TURN)) / TURNS;
    }
  }
}

const [teto, bare, , ky] = contenders;
/** Round by round, so that both have met the same machine. */
const ratio = (one, other) => median(one.costs.map((cost, round) => cost / other.costs[round]));

console.log(
  `Node ${process.versions.node}: medians of ${ROUNDS} rounds of ${TURNS * CALLS_A_TURN} calls, and the range`,
);
for (const contender of contenders) {
  const { name, costs } = contender;
  const [least, usual, most] = [Math.min(...costs), median(costs), Math.max(...costs)].map(Math.round);
  const times = ratio(contender, bare).toFixed(2);
  console.log(`${LABELS[name].padEnd(38)}${times} times fetch  ${usual} µs (${least} to ${most})`);
}
console.log(`over_fetch=${ratio(teto, bare)}\nover_ky=${ratio(teto, ky)}`);
process.exit();
