// The throttles in force, with Lift and Extend.

/** @import { Table, Throttle } from "./api.js" */
/** @import { Part, Session } from "./session.js" */
import { Dialog } from "./dialog.js";
import { copy, field, fill, find, findAs, keepInStep } from "./dom.js";
import { capital, MINUTE_MS, span, until } from "./words.js";

const TICK_MS = 250;

/** @param {Session} session @returns {Part} */
export function throttles(session) {
  const list = find(session.view, ".throttles");
  /** @type {Map<HTMLElement, Throttle>} */
  let cards = new Map();
  let heardAt = 0;

  // The device's date may be wrong, so this counts down from what the server said was left.
  const tick = () => {
    for (const [card, throttle] of cards) fill(card, { ".left": timeLeft(throttle, performance.now() - heardAt) });
  };
  const timer = setInterval(tick, TICK_MS);
  session.ended.addEventListener("abort", () => clearInterval(timer));

  const create = () => {
    const card = copy("throttle");
    for (const [button, ask] of Object.entries({ ".lift": askToLift, ".extend": askToExtend })) {
      find(card, button).addEventListener("click", () => {
        const throttle = cards.get(card);
        if (throttle) ask(session, throttle, find(card, ".kind").textContent);
      });
    }
    return card;
  };

  return (status) => {
    heardAt = performance.now();
    cards = new Map(keepInStep(list, status.throttles, (throttle) => throttle.id, create));
    for (const [card, throttle] of cards) {
      fill(card, {
        ".kind": kindOf(throttle.limit, status.brake_limit),
        ".id": throttle.id,
        ".who": capital(throttle.who),
        ".effects": throttle.effects.join("\n"),
        ".until": until(throttle.expires_at, throttle.release_ms),
        ".reason": throttle.reason,
        ".author": throttle.author ?? "not recorded",
      });
    }
    tick();
  };
}

/** @param {Table} limit @param {Table} brake */
function kindOf(limit, brake) {
  if (limit.shed_percent) return "Shedding";
  return Object.keys({ ...limit, ...brake }).every((name) => limit[name] === brake[name]) ? "Brake" : "Throttle";
}

/** @param {Throttle} throttle @param {number} elapsedMs */
function timeLeft({ expires_in_ms, ends_in_ms }, elapsedMs) {
  if (expires_in_ms > elapsedMs) return `${span(expires_in_ms - elapsedMs)} left`;
  return ends_in_ms > elapsedMs ? `Releasing, ${span(ends_in_ms - elapsedMs)} left` : "Ended";
}

/** @param {Session} session @param {Throttle} throttle @param {string} kind */
function askToLift(session, { id, who, reason }, kind) {
  const dialog = new Dialog(session, "lift", `Lift this ${kind.toLowerCase()}?`);
  const form = findAs(HTMLFormElement, dialog.element, "form");
  fill(form, { ".who": capital(who), ".reason": reason });
  dialog.onSubmit(form, async () => {
    const overMs = Number(field(form, "minutes")) * MINUTE_MS;
    await dialog.publish(session.api.lift(id, overMs), `${kind} lifted ${overMs > 0 ? "gradually" : "at once"}`);
  });
  dialog.open();
}

/** @param {Session} session @param {Throttle} throttle @param {string} kind */
function askToExtend(session, { id, who, expires_at, release_ms }, kind) {
  const dialog = new Dialog(session, "extend", `Extend this ${kind.toLowerCase()}?`);
  const form = findAs(HTMLFormElement, dialog.element, "form");
  fill(form, { ".who": capital(who), ".until": until(expires_at, release_ms) });
  dialog.onSubmit(form, async () => {
    const how = { duration_ms: Number(field(form, "minutes")) * MINUTE_MS, reason: field(form, "reason") };
    await dialog.publish(session.api.extend(id, how), `${kind} extended by ${span(how.duration_ms)}`);
  });
  dialog.open();
}
