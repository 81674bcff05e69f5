// Rolls the policy back, once the operator has seen exactly what that changes.

/** @import { Session } from "./session.js" */
import { Refused } from "./api.js";
import { showDiff } from "./code.js";
import { Dialog } from "./dialog.js";
import { field, fill, find, findAs } from "./dom.js";

/** @param {Session} session @param {number} to */
export async function askToRollBack(session, to) {
  const dialog = new Dialog(session, "rollback", `Roll back to revision ${to}?`);
  const form = findAs(HTMLFormElement, dialog.element, "form");
  /** Returns the revision that the diff starts from. */
  const showChange = async () => {
    const { rollback_diff, newest } = await session.api.detail(to);
    if (rollback_diff === null) throw new Error(`revision ${to} had no policy to go back to`);
    fill(form, { ".change": rollback_diff ? "This is what changes:" : "That policy is the one in force already." });
    showDiff(find(form, ".code"), rollback_diff);
    return newest;
  };

  let seen = await showChange();
  dialog.onSubmit(form, async () => {
    try {
      const change = session.api.rollBack({ to, seen, reason: field(form, "reason") });
      await dialog.publish(change, `Policy rolled back to that of revision ${to}`);
    } catch (error) {
      if (error instanceof Refused && error.status === 409) {
        seen = await showChange();
        find(form, "h2").focus();
      }
      throw error;
    }
  });
  // A second press may have opened one while this one was loading.
  if (!session.view.querySelector("dialog[open]")) dialog.open();
}
