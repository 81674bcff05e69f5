// The steady clock that the engine runs on.

const SLEEP_MS = 1000;

let lastGap = Number.POSITIVE_INFINITY;
let slept = 0;

export const clock = {
  /** `performance.now()` may stop while the device sleeps. The wall clock then runs ahead, and that is added. */
  steadyMs(): number {
    const awake = performance.now();
    const gap = Date.now() - awake;
    if (gap - lastGap > SLEEP_MS) slept += gap - lastGap;
    lastGap = gap;
    return awake + slept;
  },
};
