// Opens examples/web, and runs the brake command that the page shows.
//
//     node example.js TETO_CONFIG_PROGRAM

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { has } from "./support/kit.js";
import { launch } from "./support/launch.js";

test("the example page shows retries, and then a brake", { timeout: 120_000 }, async (context) => {
  const [program, folder] = [process.argv[2], mkdtempSync(join(tmpdir(), "teto-"))];
  const script = fileURLToPath(new URL("../../../examples/web/serve.js", import.meta.url));
  const cwd = dirname(program);
  const server = spawn(process.execPath, [script, `./${basename(program)}`, folder], { cwd });
  const [printed] = await once(server.stdout, "data");
  const browser = await launch(process.env.TETO_BROWSER);
  context.after(async () => {
    await browser.close();
    server.kill();
    await once(server, "exit");
    rmSync(folder, { recursive: true });
  });

  const page = await browser.newPage();
  const text = (selector) => page.$eval(selector, (element) => element.textContent);
  await page.goto(/http\S+/.exec(printed)[0]);
  await page.click("[value='1']");
  await page.waitForSelector("[data-stop=attempts_exhausted]");
  has(await text("#throttles"), "None");

  const [command, ...words] = (await text("#brake")).split(" ");
  execFileSync(command, words, { cwd });
  await page.waitForSelector("[data-stop=throttled]");
  await page.waitForSelector("#throttle-card.braking");
  has(await text("#limits"), "max_attempts 1");
});
