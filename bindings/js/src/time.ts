// Timers.

/** A longer timer would fire at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export type Timer = ReturnType<typeof setTimeout>;

export function after(ms: number, then: () => void): Timer {
  return setTimeout(then, Math.min(ms, LONGEST_TIMER_MS));
}

/** It does not keep Node alive. */
export function idlyAfter(ms: number, then: () => void): Timer {
  const timer = after(ms, then);
  (timer as { unref?: () => void }).unref?.();
  return timer;
}

/** Waits for `work`, but no longer than `ms`. Node stays alive meanwhile. */
export function atMost<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = after(ms, () => resolve(undefined));
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Lets waits be cut short: one by its id, or all at once. */
export class Alarm {
  readonly #sleepers = new Map<unknown, () => void>();

  sleep(ms: number, signal?: AbortSignal, id: unknown = {}): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.#sleepers.delete(id);
        signal?.removeEventListener("abort", wake);
        resolve();
      };
      const timer = after(signal?.aborted ? 0 : ms, wake);
      this.#sleepers.set(id, wake);
      signal?.addEventListener("abort", wake);
    });
  }

  wake(id: number): void {
    this.#sleepers.get(id)?.();
  }

  ring(): void {
    for (const wake of this.#sleepers.values()) wake();
  }
}
