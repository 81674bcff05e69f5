// Runs the operations in a page. `state_dir` is the browser's profile.

import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { launch, listen, sendFile } from "../../../bindings/js/test/support/launch.js";
import { answerLines } from "./lines.js";

const root = new URL("../../../", import.meta.url);
let site;
let browser;
let page;
let inspector;

/** Storage belongs to an origin, so a profile keeps its port. */
async function serve(profile) {
  const handler = (request, response) => sendFile(request, response, root);
  if (!profile) return listen(handler);
  await mkdir(profile, { recursive: true });
  const note = join(profile, "port");
  const served = await listen(handler, Number.parseInt(await readFile(note, "utf8").catch(() => ""), 10) || 0);
  await writeFile(note, new URL(served.url).port);
  return served;
}

async function start(stateDir) {
  // A folder that cannot be made leaves the browser with nothing kept, as blocked storage would.
  const profile =
    stateDir &&
    (await mkdir(stateDir, { recursive: true }).then(
      () => stateDir,
      () => undefined,
    ));
  site = await serve(profile);
  // A browser that is watched for requests keeps a copy of each.
  browser = await launch(process.argv[2], profile, { networkEnabled: false });
  [page] = await browser.pages();
  await page.goto(site.url);
  await page.evaluate(async () => {
    const { operationsOver } = await import("/tests/drivers/js/operations.js");
    const entries = ["browser", "outbox-browser"].map((name) => import(`/bindings/js/dist/${name}.js`));
    globalThis.perform = operationsOver(...(await Promise.all(entries)));
  });
}

async function liveHeap() {
  globalThis.gc?.();
  inspector ??= await page.createCDPSession();
  await inspector.send("HeapProfiler.collectGarbage");
  const { usedSize, embedderHeapUsedSize = 0, backingStorageSize = 0 } = await inspector.send("Runtime.getHeapUsage");
  return usedSize + embedderHeapUsedSize + backingStorageSize;
}

await answerLines(async (request) => {
  if (request.op === "open" && !page) await start(request.state_dir ?? undefined);
  return page?.evaluate((request) => globalThis.perform(request), request);
}, liveHeap);
await browser?.close();
site?.close();
