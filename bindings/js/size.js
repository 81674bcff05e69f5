// Holds the package to its size. Each file is gzipped by itself, as a server would send it.

import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";

function check(key, what, names, maxBytes) {
  let total = 0;
  for (const name of names) {
    const bytes = gzipSync(readFileSync(`dist/${name}`), { level: 9 }).length;
    console.log(`${name.padEnd(20)}${bytes}`);
    total += bytes;
  }
  console.log(`${what} ${total} bytes, of ${maxBytes} allowed`);
  console.log(`${key}=${total}`);
  if (total > maxBytes) process.exitCode = 1;
}

check("download", "a browser downloads", ["teto.wasm", "browser.js"], 80_000);
check("outbox", "an outbox adds", ["teto-outbox.wasm", "outbox-browser.js"], 18_500);
