// Stands in for the engine's call where there can be none: the WASM is not loaded, or the URL is not HTTP.

import type { CallOptions, Outcome } from "./types.js";
import type { Call, Step } from "./wasm/call.js";

export type Steps = Pick<Call, "nextStep" | "report" | "cancel"> & Partial<Call>;

/** Like a bypass, it sends once, with no limit but the caller's own, and falls back only if no response came. */
export function once(options: CallOptions | undefined): Steps {
  const leftMs = options?.within?.remainingMs;
  const limits = [options?.deadlineMs, options?.attemptTimeoutMs, leftMs];
  const timeoutMs = Math.min(...limits.map((ms) => ms ?? Number.MAX_VALUE));
  let attempts = 0;
  let outcome: Outcome | undefined;
  const end = (stop: string, status: number | null, failure: string | null): void => {
    outcome ??= { stop, attempts, status, failure, retryAfterMs: null, mayHaveBeenProcessed: attempts > 0 };
  };
  return {
    nextStep(): Step {
      if (leftMs === 0) end("deadline", null, null);
      return outcome
        ? { do: "stop", outcome, wantsFallback: outcome.stop === "deadline" || wasLost(outcome) }
        : { do: "send", number: attempts++, headers: {}, timeoutMs, connectTimeoutMs: timeoutMs };
    },
    report(status, _headers, _body, failure): void {
      const whole = failure ? null : (status ?? null);
      end(whole !== null && whole < 400 ? "success" : "not_retryable", whole, failure || null);
    },
    cancel: (): void => end("cancelled", null, null),
  };
}

const wasLost = ({ failure }: Outcome): boolean => !!failure && failure !== "invalid_request";
