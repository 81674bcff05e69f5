// Says how the operator's last change went.

/** @import { Changed, Status } from "./api.js" */
import { copy, find, make, remove } from "./dom.js";
import { capital } from "./words.js";

export class Result {
  #region;
  /** @type {number | null} A revision that was reported as not delivered yet. */
  #awaited = null;

  /** @param {HTMLElement} region */
  constructor(region) {
    this.#region = region;
  }

  /** @param {string} what @param {Changed} changed */
  published(what, { revision, delivered, warnings }) {
    const lines = [`${delivered ? "Delivered" : "Published"} as revision ${revision}.`];
    this.#show(warnings.length > 0 ? "mild" : "good", what, [...lines, ...warnings.map(capital)]);
    this.#awaited = delivered === false ? revision : null;
  }

  /** @param {string} title @param {string} detail */
  failed(title, detail) {
    this.#show("bad", title, [detail]);
    this.#awaited = null;
  }

  /** @param {Status} status */
  follow({ delivery }) {
    if (this.#awaited === null || (delivery?.revision ?? 0) < this.#awaited) return;
    this.#awaited = null;
    this.#region.querySelector(".lines")?.append(make("strong", "It has been delivered since."));
  }

  /** @param {string} tone @param {string} title @param {string[]} lines */
  #show(tone, title, lines) {
    const banner = copy("result");
    banner.classList.add(tone);
    find(banner, ".lines").append(make("strong", title), ...lines.map((line) => make("p", line)));
    find(banner, "button").addEventListener("click", () => remove(banner));
    this.#region.replaceChildren(banner);
    // The button that began the change may be gone, and the top of the page is where its effect shows.
    this.#region.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}
