// The line protocol of tests/README.md, over the public API. It runs in Node and in a page, and decides nothing.

export function operationsOver({ createTeto, outcomeOf }) {
  const running = new Map();
  let teto;

  const operations = {
    async open({ id: _, op: __, state_dir, config_url, public_keys, origins, ...rest }) {
      const renamed = { stateDir: state_dir, configUrl: config_url, publicKeys: public_keys };
      teto = await createTeto({ ...rest, ...renamed, origins: origins ?? "*" });
    },

    async call({ id, op: _, method, url, headers, body, ...options }) {
      const controller = new AbortController();
      running.set(id, controller);
      const init = { method, headers: headers ?? {}, body, signal: controller.signal };
      const result = await teto.fetch(url, { ...init, teto: { ...options, wholeBody: true } }).catch((error) => error);
      running.delete(id);
      const outcome = outcomeOf(result);
      if (!outcome) throw result;
      const { stop, attempts, status, retryAfterMs } = outcome;
      const text = result instanceof Response ? await result.text() : null;
      return { stop, attempts, status, body: text, retry_after_ms: retryAfterMs };
    },

    cancel: ({ call }) => running.get(call)?.abort(),
    refresh: async () => ({ revision: await teto.refresh() }),
    close: () => teto?.close(),
  };

  return async (request) => {
    try {
      return { ...(await operations[request.op](request)), id: request.id };
    } catch (error) {
      return { id: request.id, error: String(error) };
    }
  };
}
