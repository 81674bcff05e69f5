// An API that fails as often as `?failing=` says, from 0 to 1.

const CORS = {
  "access-control-allow-origin": "*",
  "access-control-allow-headers": "x-tentativa, x-teto, x-client-version, idempotency-key",
  "access-control-expose-headers": "retry-after, date, x-teto-revision",
  "access-control-max-age": "7200",
};

export function flakyApi(request, response) {
  // Before any failing: a page cannot read the answer to a preflight that is refused.
  if (request.method === "OPTIONS") return response.writeHead(204, CORS).end();

  const failing = Number(new URL(request.url, "http://localhost").searchParams.get("failing"));
  const answer = (ms, status, headers) =>
    setTimeout(() => response.writeHead(status, { ...CORS, ...headers }).end(), ms);
  const [latency, kind] = [120 + Math.random() * 180, Math.random()];
  if (Math.random() >= failing) answer(latency, 200);
  else if (kind < 0.12) answer(5000, 504);
  else if (kind < 0.24) answer(latency, 429, { "retry-after": "2" });
  else answer(latency, 503);
}
