// A config document such as a large shop might publish, signed with a key made for the run.

import { generateKeyPairSync, sign } from "node:crypto";

const rule = (when, set) => ({ when, set });

/** The benchmark's call is a GET of this, from the app `shop` at version 2.3.1. */
export const PATH = "/v1/orders/1234?expand=items";

/** What the rules that match it set, by their places in the list. */
export const MATCHES = { max_attempts: 2, attempt_timeout_ms: 9, base_delay_ms: 14, deadline_ms: 19 };

export const RULES = [
  rule({ host: "api.example.com", path_prefix: "/v1/payments" }, { max_attempts: 2, deadline_ms: 30_000 }),
  rule({ app: "shop", platform: ["android", "ios"] }, { min_version: "2.0" }),
  rule({ path_prefix: "/v1/orders", method: "GET" }, { max_attempts: 3 }),
  rule({ host: "*.cdn.example.com" }, { attempt_timeout_ms: 30_000, deadline_ms: 60_000 }),
  rule({ path_prefix: ["/v1/search", "/v1/suggest"] }, { max_attempts: 1, deadline_ms: 2000 }),
  rule({ method: ["POST", "PATCH"], path_prefix: "/v1/orders" }, { repeat_window_ms: 30_000 }),
  rule({ priority: "sheddable" }, { max_attempts: 1 }),
  rule({ operation: ["checkout", "refund"] }, { pool: "money", breaker: { enabled: true } }),
  rule({ partner: "acme" }, { rate_limit: { per_second: 50, burst: 10 } }),
  rule({ app: "shop", version: ">=2.3, <2.4" }, { attempt_timeout_ms: 8000 }),
  rule({ app: "courier", version: "<1.8" }, { retry_percent: 20 }),
  rule({ platform: "web", path_prefix: "/v1/recommendations" }, { max_concurrent: 4, max_queue_ms: 500 }),
  rule({ path_prefix: "/v1/uploads", method: "PUT" }, { attempt_timeout_ms: 120_000, deadline_ms: 300_000 }),
  rule({ sdk_version: "<0.0.9" }, { max_attempts: 2 }),
  rule({ platform: ["node", "jvm", "python"] }, { base_delay_ms: 200, max_delay_ms: 4000 }),
  rule({ host: ["auth.example.com", "login.example.com"] }, { budget: { reserve: 2, ratio: 0.1 } }),
  rule({ app: "shop", path_prefix: "/v1/cart", percent: 10 }, { min_delay_ms: 250 }),
  rule({ priority: "critical", method: "POST" }, { max_attempts: 5 }),
  rule({ path_prefix: "/v1/telemetry" }, { pool: "telemetry", retry_percent: 0 }),
  rule({ host: "127.0.0.1", path_prefix: "/v1" }, { deadline_ms: 15_000 }),
];

export function signedDocument() {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const part = (json) => Buffer.from(JSON.stringify(json)).toString("base64url");
  const signed = `${part({ alg: "EdDSA" })}.${part({ schema: 1, revision: Date.now(), rules: RULES })}`;
  const signature = sign(null, Buffer.from(signed), privateKey).toString("base64url");
  return { document: `${signed}.${signature}`, publicKey: publicKey.export({ format: "jwk" }).x };
}
