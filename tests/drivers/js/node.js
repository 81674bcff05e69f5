import * as teto from "../../../bindings/js/dist/node.js";
import { answerLines } from "./lines.js";
import { operationsOver } from "./operations.js";

await answerLines(operationsOver(teto));
