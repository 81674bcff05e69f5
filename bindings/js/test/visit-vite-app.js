// Opens an installed copy of `vite-app`, with no Vite config, and prints what it shows.
//
//     node visit-vite-app.js FOLDER dev|build CONFIG_URL PUBLIC_KEY URL

import { createRequire } from "node:module";
import { join } from "node:path";
import { launch } from "./support/launch.js";

const [root, mode, ...given] = process.argv.slice(2);
const vite = await import(createRequire(join(root, "main.js")).resolve("vite"));
const loopback = { host: "127.0.0.1", port: 0 };
const config = { root, logLevel: "warn", server: loopback, preview: loopback };

if (mode === "build") await vite.build(config);
const server = mode === "build" ? await vite.preview(config) : await (await vite.createServer(config)).listen();
const browser = await launch(process.env.TETO_BROWSER);
try {
  const page = await browser.newPage();
  page.on("pageerror", console.error);
  await page.goto(`${server.resolvedUrls.local[0]}?${new URLSearchParams(given.map((word) => ["argument", word]))}`);
  console.log(await (await page.waitForSelector("output")).evaluate((output) => output.textContent));
} finally {
  await browser.close();
  await server.close();
}
