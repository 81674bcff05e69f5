// Gives a test servers, clients and tabs of its own, and clears them away.

import assert from "node:assert/strict";
import { listen } from "../../../../bindings/js/test/support/launch.js";
import { Client, ConfigServer } from "./programs.js";
import { proxy } from "./proxy.js";
import { Tab } from "./tab.js";

export async function onStage(browser, run) {
  const [context, closers, faults] = [await browser.createBrowserContext(), [], []];
  const keep = (thing) => {
    closers.push(() => thing.close());
    return thing;
  };
  const stage = {
    context,
    server: (...flags) => keep(new ConfigServer(flags)).start(),
    client: (server, settings) => keep(new Client()).open(server, settings),
    listen: async (handler) => keep(await listen(handler)),
    proxy: async (server) => keep(await proxy(server)),
    tab: async (url) => new Tab(await context.newPage()).open(url, faults),
    signedIn: async (server, { url = server.admin_url, token = server.token } = {}) => {
      const tab = await stage.tab(url);
      await tab.signIn(token);
      await tab.sees("#headline", /in force/);
      return tab;
    },
  };
  try {
    await run(stage);
    assert.deepEqual(faults, []);
  } finally {
    await context.close();
    await Promise.all(closers.map((close) => close()));
  }
}
