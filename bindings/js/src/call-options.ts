// The part of a call's options that is the engine's.

import { Deadline } from "./deadline.js";
import { clock } from "./time.js";
import type { CallOptions } from "./types.js";

/** Checks the options that the engine cannot, and gives what it is to read. */
export function forEngine(options: CallOptions | undefined): object | undefined {
  if (!options) return undefined;
  const { fallback, within, ...rest } = options;
  if (fallback != null && typeof fallback !== "function") throw new TypeError("`fallback` must be a function");
  if (within != null && !(within instanceof Deadline)) throw new TypeError("`within` must be a Deadline");
  // Rounded down, like the engine's clock, or one that has passed would have a millisecond left.
  return { ...rest, within: within ? Math.floor(clock.steadyMs() + within.remainingMs) : undefined };
}
