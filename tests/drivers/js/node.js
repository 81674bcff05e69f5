import * as teto from "../../../bindings/js/dist/node.js";
import * as outbox from "../../../bindings/js/dist/outbox-node.js";
import { answerLines } from "./lines.js";
import { operationsOver } from "./operations.js";

function liveHeap() {
  globalThis.gc?.();
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

await answerLines(operationsOver(teto, outbox), liveHeap);
