// What every change shares: a modal dialog, one request at a time, and an honest report of how it ended.

/** @import { Changed } from "./api.js" */
/** @import { Session } from "./session.js" */
import { messageOf, NoAnswer } from "./api.js";
import { copy, fill, find, focusTop } from "./dom.js";
import { capital } from "./words.js";

export class Dialog {
  #session;
  #isBusy = false;

  /** @param {Session} session @param {string} template @param {string} title */
  constructor(session, template, title) {
    this.#session = session;
    this.element = /** @type {HTMLDialogElement} */ (copy(template));
    this.element.ariaLabel = title;
    fill(this.element, { h2: title });
    find(this.element, ".cancel").addEventListener("click", () => this.element.close());
    // The second half of a double tap would land on a button that the first half brought up.
    this.element.addEventListener("click", (event) => {
      if (event.detail > 1 && event.target instanceof HTMLButtonElement) event.preventDefault();
    });
    this.element.addEventListener("close", () => {
      if (this.element.open) return;
      this.element.remove();
      if (document.activeElement === document.body) focusTop();
    });
  }

  open() {
    if (this.#session.ended.aborted) return;
    for (const error of this.element.querySelectorAll(".error")) error.textContent = "";
    this.#session.view.append(this.element);
    this.element.showModal();
  }

  /**
   * What `work` throws is shown beside the form, which keeps its input.
   * @param {HTMLFormElement} form @param {() => Promise<void>} work
   */
  onSubmit(form, work) {
    const button = find(form, "[type=submit]");
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      if (this.#isBusy) return;
      // Not `disabled`, which would drop the focus.
      [this.#isBusy, button.ariaDisabled] = [true, "true"];
      fill(form, { ".error": "" });
      try {
        await work();
      } catch (error) {
        const message = capital(messageOf(error));
        if (this.element.open) fill(this.element, { "form:not([hidden]) .error": message });
        else this.#session.result.failed("The request failed", message);
      }
      [this.#isBusy, button.ariaDisabled] = [false, null];
    });
  }

  /**
   * Waits for a change, closes and reports. A refusal is thrown.
   * @param {Promise<Changed>} change @param {string} done
   * @returns {Promise<boolean>} Whether it is known to have been made.
   */
  async publish(change, done) {
    const { result, refresh } = this.#session;
    try {
      const changed = await change;
      this.element.close();
      result.published(done, changed);
      return true;
    } catch (error) {
      if (!(error instanceof NoAnswer)) throw error;
      // It closes, since pressing the button again might make the change twice.
      this.element.close();
      const advice = "Look at the throttles and the history before you try again.";
      result.failed("Your change may have taken effect", `${capital(error.message)}. ${advice}`);
      return false;
    } finally {
      refresh();
    }
  }
}
