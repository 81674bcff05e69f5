// Stands in for the engine's call where there can be none: the WASM is not loaded, or the URL is not HTTP.

import type { Call, Step } from "./engine.js";
import type { CallOptions, Outcome } from "./types.js";

export type Steps = Pick<Call, "nextStep" | "report" | "cancel"> & Partial<Call>;

/** Like a bypass, it sends once, with no limit but the caller's own. */
export function once(options: CallOptions | undefined): Steps {
  const timeoutMs = Math.min(options?.deadlineMs ?? Number.MAX_VALUE, options?.attemptTimeoutMs ?? Number.MAX_VALUE);
  let attempts = 0;
  let outcome: Outcome | undefined;
  const end = (stop: string, status: number | null, failure: string | null): void => {
    outcome ??= { stop, attempts, status, failure, retryAfterMs: null, mayHaveBeenProcessed: attempts > 0 };
  };
  return {
    nextStep: (): Step =>
      outcome
        ? { do: "stop", outcome }
        : { do: "send", number: attempts++, headers: {}, timeoutMs, connectTimeoutMs: timeoutMs },
    report(status, _headers, _body, failure): void {
      const whole = failure ? null : (status ?? null);
      end(whole !== null && whole < 400 ? "success" : "not_retryable", whole, failure || null);
    },
    cancel: (): void => end("cancelled", null, null),
  };
}
