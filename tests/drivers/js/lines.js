import { createInterface } from "node:readline";

/**
 * Answers each line of input, calls side by side, and closes the client when the input ends.
 * `liveHeap` collects garbage where the client runs, and gives the bytes that are left.
 */
export async function answerLines(perform, liveHeap) {
  for await (const line of createInterface({ input: process.stdin })) {
    const request = JSON.parse(line);
    const answered = perform(request).then(async (answer) => {
      if (request.op === "vitals") answer.heap_bytes = await liveHeap();
      console.log(JSON.stringify(answer));
    });
    if (request.op === "open") await answered;
  }
  await perform({ op: "close" });
}
