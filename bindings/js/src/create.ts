import { Client, WRAPPED } from "./client.js";
import { withJson } from "./engine.js";
import { fetchThrough } from "./fetch.js";
import type { Platform } from "./platform.js";
import { runThrough } from "./run.js";
import type { Options, Teto, TetoInit } from "./types.js";

export async function create(platform: Platform, options: Options): Promise<Teto> {
  const client = new Client(platform, options);
  await client.start();
  const fetch = (input: RequestInfo | URL, init?: TetoInit): Promise<Response> => fetchThrough(client, input, init);
  return {
    fetch: Object.assign(fetch, { [WRAPPED]: client.fetch }),
    run: (input, init, send) => runThrough(client, input, init, send),
    status: () =>
      client.engine?.status() ?? { revision: null, ageMs: null, lastError: client.whyNoEngine, throttles: [] },
    explain(input, init) {
      // A copy of a request would use up its body.
      const { method, url } = input instanceof Request ? input : new Request(input);
      return withJson(init?.teto, (json) => client.loadedEngine().explain(init?.method ?? method, url, json));
    },
    refresh: () => client.refresh(),
    flush: async () => client.keeper?.flush(),
    close: () => client.close(),
  };
}
