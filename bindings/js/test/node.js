import { test } from "node:test";
import * as library from "../dist/node.js";
import everywhere from "./everywhere/index.js";
import libraries from "./node/libraries.js";
import processes from "./node/processes.js";
import transport from "./node/transport.js";
import { runWithKit } from "./support/kit.js";
import { stage } from "./support/scripted.js";

for (const [name, run] of Object.entries({ ...everywhere, ...libraries, ...processes, ...transport })) {
  test(name, { timeout: 60_000 }, () => runWithKit(run, library, stage()));
}
