// Checks the manual's code against the package's types, as an app with no Node types would see them.

import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";

const blocks = readFileSync("../../docs/javascript.md", "utf8").matchAll(/```ts\n(.*?)```/gs);
const code = [...blocks].map(([, block]) => block).join("\n");
writeFileSync("generated/manual.ts", `${code}\nconst dropIn: typeof fetch = teto.fetch;\n`);
const options = "--ignoreConfig --noEmit --strict --module nodenext --target es2022 --lib es2022,dom,dom.iterable";
execFileSync("node_modules/.bin/tsc", [...options.split(" "), "generated/manual.ts"], { stdio: "inherit" });
