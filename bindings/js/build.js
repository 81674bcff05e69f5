// Makes `dist` from `src` and `generated`. `cargo xtask package npm` runs it, after making `generated`.

import { copyFile, mkdir, rm } from "node:fs/promises";
import { build } from "esbuild";

await rm("dist", { recursive: true, force: true });
await mkdir("dist/types", { recursive: true });
await build({
  entryPoints: ["src/browser.ts", "src/node.ts"],
  outdir: "dist",
  chunkNames: "common",
  external: ["node:*"],
  format: "esm",
  target: "es2022",
  bundle: true,
  splitting: true,
  minify: true,
  // The generated loader warns of ways to call it that the package never uses.
  pure: ["console.warn"],
});
await copyFile("generated/teto.wasm", "dist/teto.wasm");
for (const name of ["browser", "deadline", "public", "results", "types"]) {
  await copyFile(`generated/types/${name}.d.ts`, `dist/types/${name}.d.ts`);
}
