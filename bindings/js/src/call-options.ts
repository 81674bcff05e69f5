// The part of a call's options that is the engine's.

import { clock } from "./clock.js";
import { Deadline } from "./deadline.js";
import type { CallOptions } from "./types.js";

/** Marks the options of an outbox's delivery. No app has this key. */
export const TICKET: unique symbol = Symbol();

export type OwnOptions<T = unknown> = CallOptions<T> & { [TICKET]?: number };

/** Checks the options that the engine cannot, and gives what it is to read. */
export function forEngine(options: OwnOptions | undefined): object | undefined {
  if (!options) return undefined;
  const { fallback, within, [TICKET]: delivery, ...rest } = options;
  if ("delivery" in rest) throw new TypeError("`delivery` is not a known field");
  if (fallback != null && typeof fallback !== "function") throw new TypeError("`fallback` must be a function");
  if (within != null && !(within instanceof Deadline)) throw new TypeError("`within` must be a Deadline");
  // Rounded down, like the engine's clock, or one that has passed would have a millisecond left.
  return { ...rest, delivery, within: within ? Math.floor(clock.steadyMs() + within.remainingMs) : undefined };
}
