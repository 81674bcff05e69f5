// One contender, in a process of its own, so that its garbage and its compiled code are its own too.
// Each message is a number of calls to make. The answer is the CPU time for each, in microseconds.

import assert from "node:assert/strict";
import { MATCHES } from "./document.js";

const { name, url, body, configUrl, publicKey, stamps } = JSON.parse(process.argv[2]);

const CONTENDERS = {
  bare: () => () => fetch(url),

  timed: () => async () => {
    const controller = new AbortController();
    const timer = setTimeout(() => controller.abort(), 8000);
    try {
      return await fetch(url, { headers: stamps, signal: controller.signal });
    } finally {
      clearTimeout(timer);
    }
  },

  async ky() {
    const api = (await import("ky")).default.create({ headers: stamps });
    return () => api.get(url);
  },

  async teto() {
    const { createTeto } = await import("teto");
    const teto = await createTeto({ app: "shop", version: "2.3.1", configUrl, publicKeys: [publicKey] });
    assert.ok(await teto.refresh(), "the document is not in force");
    const { settings } = teto.explain(url);
    for (const [field, place] of Object.entries(MATCHES))
      assert.equal(settings[field].source, `document rules[${place}]`);
    return () => teto.fetch(url);
  },
};

const call = await CONTENDERS[name]();
// Each turn begins where the last one ended, so what the collector does in between is counted.
let countedUs = 0;

process.on("message", async (calls) => {
  for (let made = 0; made < calls; made++) {
    const response = await call();
    if ((await response.text()) !== body) throw new Error(`${name} got a ${response.status}`);
  }
  const { user, system } = process.cpuUsage();
  process.send((user + system - countedUs) / calls);
  countedUs = user + system;
});
process.on("disconnect", () => process.exit());
process.send("ready");
