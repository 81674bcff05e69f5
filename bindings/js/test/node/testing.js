import { Server } from "teto/testing";
import { BRAKE, has, rejection, same } from "../support/kit.js";

export default {
  async "the test server plays its script on any path, and shows a call that went round Teto"({ client }) {
    const server = await Server.start({ statuses: [503, 429, 201] });
    const upload = { method: "PUT", body: new Uint8Array(4_000_000) };
    same((await (await client()).fetch(`${server.url}/v1/config?a`, upload)).status, 201);
    const earlier = server.attempts;
    same((await fetch(server.url, { method: "DELETE" })).status, 201);
    await Promise.all([server.close(), server[Symbol.asyncDispose]()]);
    same(earlier, [0, 1, 2]);
    same(server.attempts, [0, 1, 2, null]);
    await rejection(fetch(server.url));
  },

  async "the test server's document is served uncounted, as an object or as text"({ client, ended }) {
    const braking = { schema: 1, throttles: [BRAKE] };
    for (const [document, end, attempts] of [
      [undefined, "attempts_exhausted 4", [0, 1, 2, 3]],
      [braking, "throttled 1", [0]],
      [JSON.stringify(braking), "throttled 1", [0]],
    ]) {
      const server = await Server.start({ document });
      const teto = await client({ configUrl: server.configUrl });
      await teto.refresh();
      same([ended(await teto.fetch(server.url)), server.attempts], [end, attempts]);
      await server.close();
    }
  },

  async "a mistake in the test server's options is named"() {
    for (const [options, part] of [
      [[503], "must be an object"],
      [null, "must be an object"],
      [{ status: 503 }, "`status` is not a known field"],
      [{ statuses: 503 }, "`statuses`"],
      [{ statuses: [] }, "`statuses`"],
      [{ statuses: [503, 100] }, "`statuses`"],
      [{ statuses: ["503"] }, "`statuses`"],
      [{ document: null }, "`document`"],
    ]) {
      const error = await rejection(Server.start(options));
      same(error.name, "TypeError");
      has(error, part);
    }
  },
};
