// Checks the manual's code: `ts` against the package's types, as an app with no Node types would see them, and `js`
// by running it. The browser's tests serve its `http`.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { same } from "./support/kit.js";
import { BLOCKS, codeIn } from "./support/manual.js";

same([...new Set(BLOCKS.map(({ language }) => language))].sort(), ["http", "js", "ts"]);

writeFileSync("generated/manual.ts", codeIn("ts"));
const options = "--ignoreConfig --noEmit --strict --module nodenext --target es2022 --lib es2022,dom,dom.iterable";
execFileSync("node_modules/.bin/tsc", [...options.split(" "), "generated/manual.ts"], { stdio: "inherit" });

writeFileSync("generated/manual-test.js", codeIn("js"));
execFileSync(process.execPath, ["--test-reporter=spec", "generated/manual-test.js"], { stdio: "inherit" });
