// Attempts through `fetch`.

import type { Transport } from "./attempt.js";
import { readWhile } from "./bytes.js";
import { TICKET } from "./call-options.js";
import type { Client } from "./client.js";
import { drive } from "./drive.js";
import { INNER, isRequest, Outgoing, type Sketch } from "./outgoing.js";
import { AttemptFailure, outcomeOf, withOutcome } from "./results.js";
import type { Outcome, TetoInit } from "./types.js";
import { wantsMoreOfErrorBody } from "./wasm/engine.js";
import { bounds } from "./wasm/load.js";

/** While a body can be read, its request must live, or the caller's signal would no longer reach it. */
const requests = new WeakMap<object, Sketch>();

export async function fetchThrough(client: Client, input: RequestInfo | URL, init?: TetoInit): Promise<Response> {
  const { fetch, platform, engine } = client;
  if (init && INNER in init) return fetch(input, init);
  const isPlain = !client.options.fetch;
  const outgoing = new Outgoing(input, init, platform.sketch?.(fetch, input, init));
  const maxBytes = client.options.maxBodyBytes ?? bounds.maxBodyBytes;
  const isWhole = init?.teto?.wholeBody;
  const mayPeek = engine && !init?.teto?.bypass;
  const isDelivery = TICKET in Object(init?.teto);

  const transport: Transport<Response> = async (target, init, seen) => {
    const response = await platform.send(() => fetch(target, init), isPlain, isDelivery);
    const { status, headers } = response;
    seen.status = status;
    // The engine cannot survive an exception, such as from a mock's headers.
    seen.headers = headers instanceof Headers ? headers : new Headers(headers);
    seen.redirected = response.redirected || (isDelivery && response.type === "opaqueredirect");
    // The copy is the one to keep: Node cancels the original's body when a copy is collected.
    if (isWhole) {
      const copy = response.clone();
      await readWhile(response, seen, () => seen.body.length <= maxBytes);
      if (seen.body.length > maxBytes) {
        const cause = new RangeError(`the body is over ${maxBytes} bytes; stream it, or raise \`maxBodyBytes\``);
        throw new AttemptFailure("too_large", { cause });
      }
      seen.value = copy;
    } else if (mayPeek && wantsMoreOfErrorBody(status, seen.body)) {
      seen.value = response.clone();
      await new Promise<void>((hasPeeked, fail) => {
        const wantsMore = (): boolean => {
          if (!wantsMoreOfErrorBody(status, seen.body.subarray(0, bounds.peekBytes))) hasPeeked();
          // The reading goes on, so that the error is whole and off its connection by the next attempt.
          return seen.body.length < bounds.keptBytes;
        };
        readWhile(response, seen, wantsMore).then(hasPeeked, fail);
      });
    } else {
      seen.value = response;
    }
  };

  const response = await drive(client, outgoing, init?.teto, transport, true);
  if (init?.signal || isRequest(input)) requests.set(response.body ?? response, outgoing.request);
  return passingOnItsOutcome(response);
}

/** Libraries hand their hooks a clone. A frozen response is left as it is. */
function passingOnItsOutcome(response: Response): Response {
  Reflect.defineProperty(response, "clone", { value: clone, configurable: true, writable: true });
  return response;
}

function clone(this: Response): Response {
  const copy: Response = Object.getPrototypeOf(this).clone.call(this);
  return passingOnItsOutcome(withOutcome(copy, outcomeOf(this) as Outcome));
}
