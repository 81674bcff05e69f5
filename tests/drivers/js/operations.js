// The line protocol of tests/README.md, over the public API. It runs in Node and in a page, and decides nothing.

export function operationsOver({ createTeto, Deadline, outcomeOf }) {
  const running = new Map();
  const breakerEvents = [];
  let teto;

  const operations = {
    async open({ id: _, op: __, state_dir, config_url, public_keys, origins, ...rest }) {
      const renamed = { stateDir: state_dir, configUrl: config_url, publicKeys: public_keys };
      const onEvent = ({ type, state }) => type === "breaker" && breakerEvents.push(state);
      teto = await createTeto({ ...rest, ...renamed, onEvent, origins: origins ?? "*" });
    },

    async call({ id, op: _, method, url, headers, body, inherit, fallback, ...rest }) {
      const controller = new AbortController();
      running.set(id, controller);
      const init = { method, headers: headers ?? {}, body, signal: controller.signal };
      const options = { ...rest, wholeBody: true, within: Deadline.fromHeader(inherit) };
      let fallbacks = 0;
      if (fallback) {
        options.fallback = ({ stop }) => {
          fallbacks++;
          return new Response(stop);
        };
      }
      const result = await teto.fetch(url, { ...init, teto: options }).catch((error) => error);
      running.delete(id);
      const outcome = outcomeOf(result);
      if (!outcome) throw result;
      const { stop, attempts, retryAfterMs } = outcome;
      const [status, text] = result instanceof Response ? [result.status, await result.text()] : [outcome.status, null];
      return { stop, attempts, status, body: text, retry_after_ms: retryAfterMs, fallbacks };
    },

    status: () => ({
      pools: teto.status().pools.map(({ inFlight, ...pool }) => ({ ...pool, in_flight: inFlight })),
      breaker_events: breakerEvents,
    }),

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
