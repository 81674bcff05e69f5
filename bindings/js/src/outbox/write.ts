// A request, in the form that the engine admits.

import type { Link } from "../link.js";
import type { TetoInit } from "../types.js";
import type { Engine } from "../wasm/engine.js";
import { full } from "./refusals.js";

export interface Write {
  /** A line each for the method, the URL, a header's name, its value, and so on. */
  request: string;
  options: object | undefined;
  readBody(): Promise<Uint8Array>;
}

/** Like `fetch`, it is deaf to later changes in its arguments. */
export function writeOf(link: Link, engine: Engine, input: RequestInfo | URL, init: TetoInit | undefined): Write {
  const { request, body } = new link.Outgoing(input, init);
  const { method, url, headers, credentials } = request;
  if (body === undefined) throw new TypeError("`body` is a stream, which cannot be stored: give its bytes");
  if (init?.teto?.fallback) throw new TypeError("`fallback` does not apply to a queued write");
  if (credentials !== "same-origin") throw new TypeError("`credentials` is not stored: set it in the signing hook");
  const options = link.forEngine(init?.teto);
  const { settings } = link.withJson(options, (json) => engine.explain(method, url, json));
  const most = Number(settings["outbox.max_bytes"]?.value);

  return {
    request: [method, url, ...[...headers].flat()].join("\n"),
    options,
    async readBody() {
      const blob = new Blob([(await body) ?? ""]);
      // The engine would refuse it too, but only once it is in the module's memory, which never shrinks.
      if (blob.size > most) throw full(`\`outbox.max_bytes\` is ${most}, and the body alone has ${blob.size}`);
      return new Uint8Array(await blob.arrayBuffer());
    },
  };
}

export function storedForm(head: string, body: Uint8Array): Uint8Array {
  const front = new TextEncoder().encode(head);
  const stored = new Uint8Array(front.length + body.length);
  stored.set(front);
  stored.set(body, front.length);
  return stored;
}
