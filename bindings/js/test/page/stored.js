import { PAUSES } from "../../../../tests/compat/js/open-stored.js";
import { storedJson } from "../support/compat.js";

async function open(databases, facts, pauseMs) {
  const { fillIndexedDb, openStored } = await import("/compat/open-stored.js");
  for (const { name } of databases) indexedDB.deleteDatabase(name);
  await fillIndexedDb(databases);
  await openStored(library, facts, pauseMs);
}

export default {
  async "the records that version 0.1.0 left open whole, a minute or ten years later"({ openTab }) {
    const tab = await openTab();
    for (const pauseMs of Object.values(PAUSES)) {
      await tab.evaluate(open, storedJson("browser/indexed-db.json"), storedJson("browser/facts.json"), pauseMs);
    }
  },
};
