// Makes `dist` from `src` and `generated`. `cargo xtask package npm` runs it, after making `generated`.

import { copyFile, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";
import { minify } from "terser";

const TYPES = ["browser", "deadline", "public", "results", "testing", "types"];
const OUTBOX_TYPES = ["browser", "error", "public", "types"];

const bundle = { outdir: "dist", external: ["node:*"], format: "esm", target: "es2022", bundle: true, minify: true };

await rm("dist", { recursive: true, force: true });
await mkdir("dist/types/outbox", { recursive: true });
await build({ ...bundle, entryPoints: ["src/browser.ts", "src/node.ts"] });
await build({ ...bundle, entryPoints: ["src/testing.ts"], minify: false });
// Each is one file, which reaches the rest through the client that it is given. See `src/link.ts`.
await build({ ...bundle, entryPoints: ["src/outbox/browser.ts", "src/outbox/node.ts"], entryNames: "outbox-[name]" });
// Terser reuses names from scope to scope, which gzips better.
for (const file of ["dist/browser.js", "dist/outbox-browser.js"]) {
  const { code } = await minify(await readFile(file, "utf8"), { module: true, ecma: 2022, compress: { passes: 2 } });
  await writeFile(file, code);
}
for (const name of ["teto.wasm", "teto-outbox.wasm"]) await copyFile(`generated/${name}`, `dist/${name}`);
for (const name of [...TYPES, ...OUTBOX_TYPES.map((name) => `outbox/${name}`)]) {
  await copyFile(`generated/types/${name}.d.ts`, `dist/types/${name}.d.ts`);
}
