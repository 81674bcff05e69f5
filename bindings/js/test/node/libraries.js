import { GraphQLClient } from "graphql-request";
import ky from "ky";
import createClient from "openapi-fetch";
import { rejection, same } from "../support/kit.js";

export default {
  async "ky takes it, with per-call options"({ client, serve, ended }) {
    const api = await serve([{ status: 503 }, { body: { id: 1 } }, { status: 500 }]);
    const http = ky.create({ fetch: (await client()).fetch, retry: 0, timeout: false });
    same(await http.post(api.url, { json: { item: 7 }, teto: { idempotent: true } }).json(), { id: 1 });
    same(await api.each(({ body }) => body), Array(2).fill('{"item":7}'));
    same(ended((await rejection(http.get(api.url))).response), "attempts_exhausted 4");
  },

  async "openapi-fetch takes it"({ client, serve, ended }) {
    const api = await serve([{ status: 429 }, { body: { id: 1 } }]);
    const http = createClient({ baseUrl: api.url, fetch: (await client()).fetch });
    const { data, response } = await http.POST("/orders", { body: { item: 7 } });
    same([data, ended(response)], [{ id: 1 }, "success 2"]);
  },

  async "a GraphQL client takes it"({ client, serve }) {
    const api = await serve([{ status: 429 }, { body: { data: { total: 3 } } }]);
    same(await new GraphQLClient(api.url, { fetch: (await client()).fetch }).request("{ total }"), { total: 3 });
  },
};
