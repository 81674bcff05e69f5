// Attempts through `fetch`.

import { readWhile } from "./bytes.js";
import type { Client } from "./client.js";
import { drive, type Transport } from "./drive.js";
import { bounds, wantsMoreOfErrorBody } from "./engine.js";
import { Outgoing } from "./outgoing.js";
import { AttemptFailure, outcomeOf, withOutcome } from "./results.js";
import type { Outcome, TetoInit } from "./types.js";

/** While a body can be read, its request must live, or the caller's signal would no longer reach it. */
const requests = new WeakMap<object, Request>();

export async function fetchThrough(client: Client, input: RequestInfo | URL, init?: TetoInit): Promise<Response> {
  const outgoing = new Outgoing(input, init);
  const { fetch, platform, engine } = client;
  const maxBytes = client.options.maxBodyBytes ?? bounds.maxBodyBytes;
  const isWhole = init?.teto?.wholeBody;
  const mayPeek = engine && !init?.teto?.bypass;

  const transport: Transport<Response> = async (request, init, seen) => {
    const response = await platform.send(request.url, () => fetch(request, init));
    const { status } = response;
    seen.status = status;
    seen.headers = response.headers;
    seen.redirected = response.redirected;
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
      await readWhile(response, seen, () => wantsMoreOfErrorBody(status, seen.body.subarray(0, bounds.peekBytes)));
    } else {
      seen.value = response;
    }
  };

  const response = await drive(client, outgoing, init?.teto, transport, true);
  if (init?.signal || input instanceof Request) requests.set(response.body ?? response, outgoing.request);
  return passingOnItsOutcome(response);
}

/** Libraries hand their hooks a clone. */
function passingOnItsOutcome(response: Response): Response {
  return Object.defineProperty(response, "clone", { value: clone, configurable: true, writable: true });
}

function clone(this: Response): Response {
  const copy: Response = Object.getPrototypeOf(this).clone.call(this);
  return passingOnItsOutcome(withOutcome(copy, outcomeOf(this) as Outcome));
}
