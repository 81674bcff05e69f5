// Holds the package to its size. Each file is gzipped by itself, as a server would send it.

import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";

const MAX_BYTES = 76_000;

let total = 0;
for (const name of ["teto.wasm", "browser.js", "common.js"]) {
  const bytes = gzipSync(readFileSync(`dist/${name}`), { level: 9 }).length;
  console.log(`${name.padEnd(12)}${bytes}`);
  total += bytes;
}
console.log(`a browser downloads ${total} bytes, of ${MAX_BYTES} allowed`);
if (total > MAX_BYTES) process.exitCode = 1;
