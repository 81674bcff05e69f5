// The loop that does what the engine says, for every way of calling.

import { NOTHING, type Read } from "./bytes.js";
import type { Client } from "./client.js";
import { bounds, type Step, withJson } from "./engine.js";
import { once, type Steps } from "./once.js";
import type { Outgoing } from "./outgoing.js";
import { AttemptFailure, TetoError, withOutcome } from "./results.js";
import { after } from "./time.js";
import type { Attempt, CallOptions, Options, Outcome } from "./types.js";

/** What a transport has learnt of an attempt so far. Once `value` is set, the attempt can no longer fail. */
export interface Seen<T> extends Read {
  status?: number;
  headers?: Headers;
  redirected?: boolean;
  value?: T;
}

export type Transport<T> = (request: Request, init: RequestInit, seen: Seen<T>, attempt: Attempt) => Promise<void>;

type Hooks = Pick<Options, "sign" | "classifier">;
type Planned = Extract<Step, { do: "send" }>;

const NO_HEADERS = { get: (): null => null };

/** Gives the last response. `bodyIsSent` says that the transport adds no body of its own. */
export async function drive<T>(
  client: Client,
  outgoing: Outgoing,
  options: CallOptions | undefined,
  transport: Transport<T>,
  bodyIsSent: boolean,
): Promise<T> {
  const { method, url, headers, signal } = outgoing.request;
  const engine = url.startsWith("http") ? client.engine : undefined;
  const call: Steps = engine
    ? withJson(options, (json) => engine.begin(method, url, headers, outgoing.body !== undefined, json))
    : once(options);
  const hooks: Hooks = options?.bypass ? {} : client.options;

  let current: AbortController | undefined;
  let last: { value: T; controller: AbortController } | undefined;
  let failure: AttemptFailure | undefined;
  let interrupt: (() => void) | undefined;
  const abandon = (): void => {
    current?.abort(signal.reason);
    last?.controller.abort(signal.reason);
    interrupt?.();
  };
  // It stays on after the call, for the body.
  signal.addEventListener("abort", abandon);

  const attempt = async (planned: Planned): Promise<void> => {
    const controller = new AbortController();
    const seen: Seen<T> = { body: NOTHING };
    const progress = { sent: false };
    current = controller;
    // A transport may ignore its signal, so it is not waited for.
    const failed = await new Promise<AttemptFailure | undefined>((resolve) => {
      const end = (failed?: AttemptFailure): void => {
        clearTimeout(timer);
        resolve(seen.value ? undefined : failed);
      };
      const timer = after(planned.timeoutMs, () => end(new AttemptFailure("timeout", { neverLeft: !progress.sent })));
      interrupt = end;
      send(outgoing, planned, controller.signal, hooks, (request, init) => {
        progress.sent = true;
        return transport(request, init, seen, planned);
      }).then(
        () => end(),
        (cause: unknown) => end(asFailure(cause, progress.sent)),
      );
    });
    if (signal.aborted) return;
    failure = failed;
    if (seen.value) {
      last?.controller.abort();
      last = { value: seen.value, controller };
    } else {
      controller.abort(failed);
    }
    const { status, body, redirected = false } = seen;
    const shown = { method, url, status: status ?? null, headers: seen.headers ?? null, body };
    const verdict = hooks.classifier?.({ ...shown, failure: failed?.kind ?? null });
    call.report(
      status,
      seen.headers ?? NO_HEADERS,
      body.subarray(0, status && status >= 400 ? bounds.peekBytes : 0),
      failed?.kind ?? "",
      !!failed?.neverLeft,
      redirected,
      verdict === "retry" || (verdict === "stop" ? false : undefined),
    );
  };

  try {
    for (;;) {
      if (signal.aborted) call.cancel();
      const step: Step = call.nextStep();
      client.passOn(call.takeEvent?.());
      if (step.do === "send") {
        await attempt(step);
      } else if (step.do === "wait") {
        await client.fetchEnded.sleep(step.ms, signal);
      } else if (step.do === "identify") {
        const isHidden = !bodyIsSent && outgoing.body === null && /^P/i.test(method);
        const isKnown = !isHidden && (await outgoing.digest((piece) => call.addToBody?.(piece)));
        call.identify?.(method, url, headers, isKnown);
      } else if (signal.aborted) {
        throw withOutcome(signal.reason, step.outcome);
      } else if (last) {
        return withOutcome(last.value, step.outcome);
      } else {
        throw noResponse(outgoing.request, step.outcome, failure?.cause);
      }
    }
  } catch (error) {
    abandon();
    call.cancel();
    client.passOn(call.takeEvent?.());
    throw error;
  } finally {
    call.free?.();
  }
}

/** Stamps and signs one attempt. With nothing to wait for it leaves at once, as a page that is closing needs. */
async function send(
  outgoing: Outgoing,
  planned: Planned,
  signal: AbortSignal,
  { sign }: Hooks,
  transport: (request: Request, init: RequestInit) => Promise<void>,
): Promise<void> {
  let { request, body } = outgoing;
  if (body instanceof Promise) body = await body;
  let init = outgoing.init(signal);
  const headers = new Headers(request.headers);
  for (const [name, value] of Object.entries(planned.headers)) headers.set(name, value);
  init.headers = headers;
  init.body = body ?? null;
  if (sign) {
    request = new Request(request, init);
    request = (await sign(request, planned)) ?? request;
    init = outgoing.init(signal, request);
  }
  signal.throwIfAborted();
  await transport(request, init);
}

function asFailure(cause: unknown, sent: boolean): AttemptFailure {
  if (sent && cause instanceof AttemptFailure) return cause;
  return new AttemptFailure(sent ? "network" : "invalid_request", { cause, neverLeft: !sent });
}

function noResponse({ method, url }: Request, outcome: Outcome, cause: unknown): TetoError {
  const { stop, attempts, failure } = outcome;
  const sent = attempts ? ` after ${attempts} attempt${attempts > 1 ? "s" : ""} (${failure})` : ", nothing sent";
  const place = url.startsWith("http") ? url.split(/[?#]/)[0] : url.split(":")[0];
  return new TetoError(`${method} ${place}: ${stop}${sent}`, outcome, cause === undefined ? {} : { cause });
}
