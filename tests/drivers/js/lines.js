import { createInterface } from "node:readline";

/** Answers each line of input, calls side by side, and closes the client when the input ends. */
export async function answerLines(perform) {
  for await (const line of createInterface({ input: process.stdin })) {
    const request = JSON.parse(line);
    const answered = perform(request).then((answer) => console.log(JSON.stringify(answer)));
    if (request.op === "open") await answered;
  }
  await perform({ op: "close" });
}
