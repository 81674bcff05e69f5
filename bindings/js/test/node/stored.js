import { cpSync } from "node:fs";
import { join } from "node:path";
import { openStored, PAUSES } from "../../../../tests/compat/js/open-stored.js";
import { stored, storedJson } from "../support/compat.js";

export default Object.fromEntries(
  Object.entries(PAUSES).map(([pause, pauseMs]) => [
    `the folders that version 0.1.0 left open whole ${pause} later`,
    async (kit) => {
      const copy = await kit.folder();
      cpSync(stored("node"), copy, { recursive: true });
      const folders = { stateDir: join(copy, "state"), dir: join(copy, "outbox") };
      await openStored(kit, storedJson("node/facts.json"), pauseMs, folders);
    },
  ]),
);
