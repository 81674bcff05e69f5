// The top of the page: whether anything is in force, and any trouble.

/** @import { Status } from "./api.js" */
import { messageOf } from "./api.js";
import { fill, find } from "./dom.js";
import { describeProblem } from "./policy.js";
import { capital, count, moment } from "./words.js";

export class Overview {
  #view;
  /** @type {number | undefined} */
  #heardAt;

  /** @param {HTMLElement} view */
  constructor(view) {
    this.#view = view;
  }

  /** @param {Status} status */
  show({ throttles, revision, published_at, delivery, policy_file, operator }) {
    this.#heardAt = Date.now();
    this.#view.classList.remove("stale");
    this.#view.classList.add("loaded");
    this.#view.classList.toggle("throttled", throttles.length > 0);
    const delivered = delivery?.up_to_date ? ", delivered" : "";
    fill(this.#view, {
      ".operator": operator,
      "#headline": throttles.length > 0 ? `${count(throttles.length, "throttle")} in force` : "No throttle in force",
      ".revision": published_at
        ? `Revision ${revision}${delivered}\n${moment(published_at)}`
        : "Nothing has been published yet",
    });

    const behind = delivery?.up_to_date === false && {
      strong: `The fleet has not got revision ${revision} yet`,
      p: delivery.error ? `The server keeps trying. ${capital(delivery.error)}` : "It is being delivered.",
    };
    const error = policy_file.problems.find((problem) => problem.severity === "error");
    this.#banner(".unreachable", false);
    this.#banner(".undelivered", behind).classList.toggle("mild", !delivery?.error);
    this.#banner(".bad-file", error !== undefined && { p: describeProblem(error) });
  }

  /** @param {unknown} error */
  showUnreachable(error) {
    const age = this.#heardAt ? ` What you see is from ${moment(this.#heardAt)}.` : "";
    this.#banner(".unreachable", {
      p: `${capital(messageOf(error))}.${age} This page keeps trying, and throttles still end by themselves.`,
    });
    this.markStale();
  }

  markStale() {
    this.#view.classList.add("stale");
  }

  /** @param {string} selector @param {Record<string, string> | false} texts */
  #banner(selector, texts) {
    const banner = find(this.#view, selector);
    if (texts) fill(banner, texts);
    banner.hidden = !texts;
    return banner;
  }
}
